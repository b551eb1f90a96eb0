package api

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/weir/weir/engine/event"
)

func sameContent(a, b event.Event) bool {
	return bytes.Equal(a.Key, b.Key) && (a.Key == nil) == (b.Key == nil) && bytes.Equal(a.Body, b.Body) &&
		a.Partition == b.Partition && a.Time == b.Time &&
		slices.EqualFunc(a.Headers, b.Headers, func(a, b event.Header) bool { return a.Name == b.Name && bytes.Equal(a.Value, b.Value) })
}

func FuzzARecordKeepsEveryByte(f *testing.F) {
	for _, text := range []string{"", "null", `"text"`, "text", `{"a": 1.0}`, " 1", "{\n}", "\xff\x00", "\"\xff\"", "\u2028<&>", `"\ud800"`} {
		f.Add([]byte(text), []byte(text), text, "other", int64(1))
		f.Add([]byte("key"), []byte(text), "twice", "twice", int64(-1))
	}
	f.Fuzz(func(t *testing.T, key, body []byte, name, otherName string, at int64) {
		e := event.Event{
			Key: key, Body: body, Time: event.Time(at), HasTime: true, Partition: 3,
			Headers: []event.Header{{Name: name, Value: body}, {Name: otherName, Value: key}},
		}
		for _, line := range [][]byte{AppendRecord(nil, &e), AppendOutgoing(nil, &e)} {
			if !json.Valid(line) || bytes.IndexByte(line, '\n') != len(line)-1 {
				t.Fatalf("not one line of JSON: %q", line)
			}
			if got, err := ParseRecord(line); err != nil || !sameContent(got, e) {
				t.Fatalf("%s came back as %+v, %v", line, got, err)
			}
		}
	})
}

func TestAWrongRecordIsRefused(t *testing.T) {
	for _, line := range []string{
		`[]`, `{"key":"a"}`, `{"body":1,"key":2}`, `{"body_base64":"%"}`,
		`{"body":1,"time":"9999-01-01T00:00:00Z"}`, `{"body":1,"headers":[1]}`,
	} {
		if e, err := ParseRecord([]byte(line)); err == nil {
			t.Errorf("%s was read as %+v", line, e)
		}
	}
}

func TestACursorIsNotMistakenForATime(t *testing.T) {
	want := Cursor{0: 15, 1: 0, 12: 7}.String()
	if got, ok := ParseCursor(want); !ok || got.String() != "0:15,1:0,12:7" {
		t.Errorf("%s came back as %v", want, got)
	}
	for _, text := range []string{"", "5", "09:30", "0:-1", "0:1,", "2026-03-04T09:30:00Z"} {
		if got, ok := ParseCursor(text); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
