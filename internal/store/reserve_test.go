package store

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/store/storetest"
)

// fakeDisk is as free as the test says, and more so once the reserve that it then had is gone.
type fakeDisk struct {
	dir  string
	room atomic.Int64
}

func (d *fakeDisk) reserved() int64 {
	if info, err := os.Stat(filepath.Join(d.dir, reserveFile)); err == nil {
		return info.Size()
	}
	return 0
}

func (d *fakeDisk) leave(free int64) { d.room.Store(free + d.reserved()) }

func (d *fakeDisk) options() Options {
	return Options{FreeSpace: func() (int64, error) { return d.room.Load() - d.reserved(), nil }}
}

func grow(s *Store, size int) error {
	return s.Do(Job{Entries: []Entry{Bulk([]byte("grown"), make([]byte, size))}, Grows: true})
}

func TestAStoreOpensOnADiskThatSomethingElseFilled(t *testing.T) {
	d := &fakeDisk{dir: t.TempDir()}
	d.leave(1 << 40)
	s := open(t, d.dir, d.options())
	small := d.reserved()
	fill(t, s, 8, 1<<20)
	check(t, s.Write(), nil)
	if small > 3<<20 || d.reserved() < 8<<20 {
		t.Errorf("an empty store reserves %d bytes, and one of 8 MB %d", small, d.reserved())
	}

	d = &fakeDisk{dir: storetest.Copy(t, d.dir)}
	d.leave(0)
	s = open(t, d.dir, d.options())
	holds(t, s, keyOf(7), valueOf(keyOf(7), 1<<20))
	check(t, grow(s, 1), ErrDiskFull)
	check(t, s.Write(Record([]byte("checkpoint"), nil)), nil)

	d.leave(1 << 40)
	check(t, grow(s, 1), nil)
	if check(t, s.Write(), nil); d.reserved() == 0 {
		t.Error("the reserve has not come back")
	}
}

func TestNothingIsWrittenWhereBadgerCouldCrash(t *testing.T) {
	d := &fakeDisk{dir: t.TempDir()}
	d.leave(defaultMinFree + 10<<20)
	s := open(t, d.dir, d.options())
	check(t, grow(s, 11<<20), ErrDiskFull)
	d.leave(0)
	check(t, s.Write(Record([]byte("k"), []byte("from the reserve"))), nil)
	d.leave(0)
	check(t, s.Write(Record([]byte("k"), []byte("refused"))), ErrDiskFull)
	holds(t, s, "k", []byte("from the reserve"))
	check(t, s.Close(), nil)
	_, err := Open(d.dir, d.options())
	check(t, err, ErrDiskFull)
}
