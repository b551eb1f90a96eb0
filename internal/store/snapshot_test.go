package store

import (
	"bytes"
	"fmt"
	"testing"
)

func TestASnapshotKeepsItsMomentAndHoldsReclaimingBack(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	large := bytes.Repeat([]byte("x"), 2*valueThreshold)
	check(t, s.Write(Record([]byte("changed"), large), Record([]byte("deleted"), large)), nil)
	snapshot, release, err := s.Snapshot()
	check(t, err, nil)
	defer release()
	check(t, s.Write(Record([]byte("changed"), nil), Delete([]byte("deleted")), Record([]byte("new"), nil)), nil)
	check(t, s.flush(), nil)
	check(t, s.db.Flatten(1), nil)

	holds(t, snapshot, "changed", large)
	holds(t, snapshot, "deleted", large)
	_, err = snapshot.Get([]byte("new"))
	check(t, err, ErrNotFound)
	check(t, snapshot.Write(Delete([]byte("changed"))), ErrClosed)
	during := s.WorthReclaiming(1<<30, true)
	release()
	if after := s.WorthReclaiming(1<<30, true); during || !after {
		t.Errorf("reclaiming is worth it during the snapshot: %t; after it: %t", during, after)
	}
}

func TestAFillerTakesMoreThanOneCommitHolds(t *testing.T) {
	const count = 2 * MaxWeight / EntryWeight
	s := open(t, t.TempDir(), Options{})
	filler := s.Filler()
	for i := range count {
		check(t, filler.Add(Record(fmt.Append(nil, "k", i), []byte("v"))), nil)
	}
	check(t, filler.Finish(), nil)
	found := 0
	check(t, s.Records([]byte("k"), func(_, _ []byte) error { found++; return nil }), nil)
	if found != count {
		t.Errorf("the store has %d of %d", found, count)
	}
}
