package event

import (
	"bytes"
	"testing"
)

// FuzzStoredValues holds that JSON comes back from each of its stored forms, and that other bytes are refused or read.
func FuzzStoredValues(f *testing.F) {
	f.Add([]byte(`{"a":[1.0,-2e300,"\u0000é",null,true],"b":{"c":9007199254740993}}`))
	f.Add(String("text").Encode(nil))
	row := NewLayout().NewRow()
	row.Load(&Event{Key: []byte("k"), Body: []byte("{}"), Headers: []Header{{Name: "h"}}})
	stored, _ := row.AppendBinary(nil)
	f.Add(stored)
	f.Fuzz(func(t *testing.T, data []byte) {
		if row.UnmarshalBinary(data) == nil {
			_, _ = row.Value()
		}
		_, _, _ = Decode(data)
		v, err := Parse(data)
		if err != nil {
			return
		}
		if back, rest, err := Decode(v.Encode(nil)); err != nil || len(rest) > 0 || back.String() != v.String() {
			t.Errorf("%s was stored, and %s came back: %v", v, back, err)
		}
		key := v.AppendKey(nil)
		if back, rest := ReadKey(key); len(rest) > 0 || !bytes.Equal(back.AppendKey(nil), key) {
			t.Errorf("the key of %s came back as %s", v, back)
		}
	})
}
