package postgres

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rig"
)

func TestWhatJSONHasNoFormForStaysText(t *testing.T) {
	for _, each := range []struct {
		kind       kind
		text, want string
	}{
		{kindNumber, "-Infinity", `"-Infinity"`},
		{kindNumber, "1e+100", `1e+100`},
		{kindInstant, "0044-03-15 12:00:00+00 BC", `"0044-03-15 12:00:00+00 BC"`},
		{kindLocalTime, "-infinity", `"-infinity"`},
		{kindJSON, "{\n  \"a\": \"b c\"\n}", `{"a":"b c"}`},
		{kindArray, "[0:1]={a,b}", `["a","b"]`},
	} {
		got := jsonWriter{pgtype.NewMap()}.append([]byte("x"), &sqlType{each.kind, &sqlType{}}, []byte(each.text))
		if string(got) != "x"+each.want {
			t.Errorf("%s gives %s, not %s", each.text, got[1:], each.want)
		}
	}
}

func TestArraysOfAnyTextComeBackTheSame(t *testing.T) {
	dice, words := rand.New(rand.NewPCG(1, 1)), &sqlType{kindArray, &sqlType{}}
	pieces := []string{`"`, `\`, "{", "}", ",", " ", "NULL", "é", "\n", ""}
	for range 500 {
		elements := make([]event.Value, dice.IntN(4))
		for i := range elements {
			if dice.IntN(5) > 0 {
				elements[i] = event.String(pieces[dice.IntN(len(pieces))] + pieces[dice.IntN(len(pieces))])
			}
		}
		array := event.Array(elements...)
		text, err := newTextWriter().append(nil, words, array)
		if back := (jsonWriter{pgtype.NewMap()}).append(nil, words, text); err != nil || string(back) != array.String() {
			t.Fatalf("%s became %s, and then %s: %v", array, text, back, err)
		}
	}
}

func TestKeysAreThoseOfExpressionsUnlessThatWouldRoundThem(t *testing.T) {
	r := &relation{columns: []column{{sqlType: &sqlType{kind: kindNumber}}}, key: []int{0}}
	for text, want := range map[string]string{"7.00": "7", "0.50": "0.5", "12345678901234567890123": "12345678901234567890123"} {
		if got := r.eventKey(jsonWriter{}, [][]byte{[]byte(text)}); string(got) != want {
			t.Errorf("the key of %s is %s, not %s", text, got, want)
		}
	}
}

func newBatch(t *testing.T, s sinkSettings) *batch {
	t.Helper()
	target, err := newTarget(&table{schema: "s", name: "t", columns: []column{
		{name: "k", sqlType: &sqlType{}, inPrimary: 1},
		{name: "n", sqlType: &sqlType{kind: kindInteger}, inPrimary: 2},
		{name: "v", sqlType: &sqlType{}},
	}}, s)
	if err != nil {
		t.Fatal(err)
	}
	b := &batch{}
	b.reset(target)
	return b
}

func TestAnEmptyBodyDeletesByItsKey(t *testing.T) {
	upsert := sinkSettings{Mode: "upsert"}
	for _, each := range []struct {
		settings sinkSettings
		key      []byte
		want     string
	}{
		{upsert, []byte(`["a",1]`), `["a" "1"]`},
		{upsert, []byte(`{"n":1,"k":"a"}`), `["a" "1"]`},
		{sinkSettings{Mode: "upsert", Key: []string{"k"}}, []byte(`"1.0"`), `["\"1.0\""]`},
		{upsert, []byte(`a`), "no array of 2 values"},
		{upsert, []byte(`["a",null]`), `no value for "n"`},
		{upsert, nil, "no key"},
		{sinkSettings{}, []byte(`a`), "mode: upsert"},
	} {
		b := newBatch(t, each.settings)
		err := b.add(&event.Event{Key: each.key}, flow.Position{})
		if got := fmt.Sprintf("%q %v", b.arguments(b.rows), err); !strings.Contains(got, each.want) {
			t.Errorf("the key %s gives %s, not %s", each.key, got, each.want)
		}
	}
}

func TestOneStatementNeverUpsertsARowTwice(t *testing.T) {
	b := newBatch(t, sinkSettings{Mode: "upsert"})
	for _, body := range []string{`{"k":"a","n":1}`, `{"k":"a1","n":""}`, `{"n":2,"k":"a"}`, `{"k":"a","n":1.0}`} {
		if err := b.add(&event.Event{Body: []byte(body)}, flow.Position{}); err != nil {
			t.Fatal(err)
		}
	}
	if n := b.fitInStatement(b.rows); n != 3 {
		t.Errorf("%d rows share a statement, not 3", n)
	}
}

func TestTablesWhoseNamesDoNotFitASlotGetDifferentOnes(t *testing.T) {
	long, slots := strings.Repeat("x", 60), map[string]bool{}
	for _, table := range []string{"users", "Users", "é", "è", long + "a", long + "b"} {
		slot := defaultSlot("shop", "public", table)
		if slots[slot] || !slotName.MatchString(slot) {
			t.Errorf("%s gets the slot %s", table, slot)
		}
		slots[slot] = true
	}
}

func TestTheTopicForgetsNoRowByDefault(t *testing.T) {
	r := rig.New(t, []flow.Part{Source()}, "sources: {s: {to: rows, postgres: {url: 'host=127.0.0.1', table: t}}}", 0)
	if retention := r.Plan.Topics["rows"].Retention; retention != 0 {
		t.Errorf("its retention is %s", retention)
	}
}

func TestSortingKeepsEachKeysOrderAndHoldsLittle(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for _, limit := range []int{1, 1000, sortBytes} {
		s := &sorter{limit: limit}
		defer s.close()
		var want []string
		for n := range 500 {
			key, value := strings.Repeat("k", dice.IntN(20)), fmt.Sprintf("%03d", n)
			if err := s.add([]byte(key), []byte(value)); err != nil || len(s.pending)*entryOverhead > limit {
				t.Fatalf("%d entries are held within %d bytes: %v", len(s.pending), limit, err)
			}
			want = append(want, key+" "+value)
		}
		slices.Sort(want)
		for range 2 {
			var got []string
			err := s.each(func(e entry) error {
				got = append(got, fmt.Sprintf("%s %s", e.key, e.value))
				return nil
			})
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("within %d bytes, the entries come as %.200q: %v", limit, got, err)
			}
		}
	}
}

func TestOffsetsOnlyMoveForward(t *testing.T) {
	o := offsets{5, 1}
	o.cover(offsets{2, 3, 0, 4})
	if !slices.Equal(o, offsets{5, 3, 0, 4}) {
		t.Errorf("they are %v", o)
	}
}

// FuzzValues holds that any value can be offered to any column, and that text and arrays come back as JSON.
func FuzzValues(f *testing.F) {
	f.Add(`[["a\"",null],["{}","\\"]]`, uint8(kindText))
	f.Add(`"2026-04-03 14:30:05+02"`, uint8(kindLocalTime))
	f.Add(`[0:1]={"{\"a\": 1}",NULL}`, uint8(kindJSON))
	w := jsonWriter{pgtype.NewMap()}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		element := &sqlType{kind: kind(choice) % kindArray}
		for _, column := range []*sqlType{element, {kindArray, element}} {
			if v, err := event.Parse([]byte(text)); err == nil && !v.IsNil() {
				_, _ = newTextWriter().append(nil, column, v)
			}
			if element.kind != kindText && element.kind != kindJSON {
				continue // the server writes these in one way only
			}
			if got := w.append(nil, column, []byte(text)); !json.Valid(got) {
				t.Errorf("%q gives %q", text, got)
			}
		}
	})
}
