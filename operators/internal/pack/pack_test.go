package pack

import (
	"math"
	"net/url"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
)

func TestReadsBackAllAndNoticesEveryCut(t *testing.T) {
	long := &url.URL{Path: "/" + strings.Repeat("x", 300)}
	var w Writer
	w.Uint(math.MaxUint64)
	w.Int(math.MinInt64)
	w.Bool(true)
	w.Time(event.MinTime)
	w.Float(-0.1)
	w.Bytes([]byte("weir"))
	w.Value(event.String("é"))
	if err := w.Nested(long); err != nil {
		t.Fatal(err)
	}
	read := func(b []byte) (bool, error) {
		r := NewReader(b)
		same := r.Uint() == math.MaxUint64 && r.Int() == math.MinInt64 && r.Bool() && r.Time() == event.MinTime &&
			r.Float() == -0.1 && string(r.Bytes()) == "weir" && event.Equal(r.Value(), event.String("é"))
		var nested url.URL
		r.Nested(&nested)
		return same && nested.Path == long.Path, r.Done()
	}
	if same, err := read(w); !same || err != nil {
		t.Fatalf("same = %v, err = %v", same, err)
	}
	for cut := range len(w) {
		if _, err := read(w[:cut]); err == nil {
			t.Errorf("a cut at %d went unnoticed", cut)
		}
	}
	if _, err := read(append(w, 0)); err == nil {
		t.Error("an extra byte went unnoticed")
	}
}
