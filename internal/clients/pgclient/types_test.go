package pgclient

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/engine/event"
)

func TestWhatJSONHasNoFormForStaysText(t *testing.T) {
	for _, each := range []struct {
		kind       Kind
		text, want string
	}{
		{KindNumber, "-Infinity", `"-Infinity"`},
		{KindNumber, "1e+100", `1e+100`},
		{KindInstant, "0044-03-15 12:00:00+00 BC", `"0044-03-15 12:00:00+00 BC"`},
		{KindLocalTime, "-infinity", `"-infinity"`},
		{KindJSON, "{\n  \"a\": \"b c\"\n}", `{"a":"b c"}`},
		{KindArray, "[0:1]={a,b}", `["a","b"]`},
	} {
		got := JSONWriter{pgtype.NewMap()}.Append([]byte("x"), &Type{each.kind, &Type{}}, []byte(each.text))
		if string(got) != "x"+each.want {
			t.Errorf("%s gives %s, not %s", each.text, got[1:], each.want)
		}
	}
}

func TestArraysOfAnyTextComeBackTheSame(t *testing.T) {
	dice, words := rand.New(rand.NewPCG(1, 1)), &Type{KindArray, &Type{}}
	pieces := []string{`"`, `\`, "{", "}", ",", " ", "NULL", "é", "\n", ""}
	for range 500 {
		elements := make([]event.Value, dice.IntN(4))
		for i := range elements {
			if dice.IntN(5) > 0 {
				elements[i] = event.String(pieces[dice.IntN(len(pieces))] + pieces[dice.IntN(len(pieces))])
			}
		}
		array := event.Array(elements...)
		text, err := NewTextWriter().Append(nil, words, array)
		if back := (JSONWriter{pgtype.NewMap()}).Append(nil, words, text); err != nil || string(back) != array.String() {
			t.Fatalf("%s became %s, and then %s: %v", array, text, back, err)
		}
	}
}

// FuzzValues holds that any value can be offered to any column, and that text and arrays come back as JSON.
func FuzzValues(f *testing.F) {
	f.Add(`[["a\"",null],["{}","\\"]]`, uint8(KindText))
	f.Add(`"2026-04-03 14:30:05+02"`, uint8(KindLocalTime))
	f.Add(`[0:1]={"{\"a\": 1}",NULL}`, uint8(KindJSON))
	w := JSONWriter{pgtype.NewMap()}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		element := &Type{Kind: Kind(choice) % KindArray}
		for _, column := range []*Type{element, {KindArray, element}} {
			if v, err := event.Parse([]byte(text)); err == nil && !v.IsNil() {
				_, _ = NewTextWriter().Append(nil, column, v)
			}
			if element.Kind != KindText && element.Kind != KindJSON {
				continue // the server writes these in one way only
			}
			if got := w.Append(nil, column, []byte(text)); !json.Valid(got) {
				t.Errorf("%q gives %q", text, got)
			}
		}
	})
}
