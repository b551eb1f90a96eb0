package store

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/weir/weir/internal/store/badgerdir"
)

func TestAStoreThatIsOpenedOftenMergesItsSmallLogs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	value := func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, 2*valueThreshold) }
	for n := range badgerdir.MaxSmallLogs {
		s, err := Open(dir, Options{})
		check(t, err, nil)
		check(t, s.Write(Record(fmt.Append(nil, n), value(n))), nil)
		if s.WorthReclaiming(0, true) {
			t.Fatalf("it asks to merge only %d logs", n)
		}
		check(t, s.Close(), nil)
	}
	s := open(t, dir, Options{})
	check(t, s.Write(Delete([]byte("0"))), nil)
	if !s.WorthReclaiming(0, false) {
		t.Fatal("it does not ask to merge them")
	}
	check(t, s.Reclaim(), nil)
	if logs := s.files.Files(badgerdir.ValueLog); len(logs) > 1 || s.WorthReclaiming(0, true) {
		t.Errorf("%d logs are left, or it asks again", len(logs))
	}
	check(t, s.Close(), nil)

	s = open(t, dir, Options{})
	_, err := s.Get([]byte("0"))
	check(t, err, ErrNotFound)
	for n := 1; n < badgerdir.MaxSmallLogs; n++ {
		holds(t, s, fmt.Sprint(n), value(n))
	}
}
