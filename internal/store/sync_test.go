package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/durable/durabletest"
	"github.com/weir/weir/internal/store/badgerdir"
)

// asOnSystem has the store sync as on Linux or, if msync is not durable, as on macOS.
func asOnSystem(t *testing.T, durableMsync bool) {
	was := msyncIsDurable
	t.Cleanup(func() { msyncIsDurable = was })
	msyncIsDurable = durableMsync
}

func synced(t *testing.T, syncs *durabletest.Syncs, want string) {
	t.Helper()
	if got := syncs.Take(); got != want {
		t.Fatalf("synced %q, want %q", got, want)
	}
}

func newestLog(s *Store, kind badgerdir.Kind) string {
	logs := s.files.Files(kind)
	return filepath.Base(logs[len(logs)-1].Path)
}

func TestEveryFolderOnTheWayToANewStoreIsSynced(t *testing.T) {
	root := t.TempDir()
	syncs := durabletest.Watch(t, root)
	open(t, filepath.Join(root, "data", "store"), Options{})
	got := " " + syncs.Take() + " "
	for _, folder := range []string{".", "data", "data/store", "data/store/badger"} {
		if !strings.Contains(got, " "+folder+" ") {
			t.Errorf("%s is not among the syncs:%s", folder, got)
		}
	}
}

func TestWhereMsyncIsNotDurableEachCommitFlushesItsValuesAndThenItsKeys(t *testing.T) {
	asOnSystem(t, false)
	dir := t.TempDir()
	syncs := durabletest.Watch(t, filepath.Join(dir, "badger"))
	s := open(t, dir, Options{})
	check(t, s.Write(Record([]byte("first"), nil)), nil)
	syncs.Take()
	var beforeDone string
	check(t, s.Do(Job{
		Entries: []Entry{Record([]byte("k"), make([]byte, 1000))},
		Done:    func(error) { beforeDone = syncs.Take() },
	}), nil)
	if want := newestLog(s, badgerdir.ValueLog) + " " + newestLog(s, badgerdir.WriteAheadLog); beforeDone != want {
		t.Errorf("synced %q before the commit was acknowledged, want %q", beforeDone, want)
	}
}

func TestANewLogAndItsNameAreSyncedByTheCommitThatBeginsIt(t *testing.T) {
	asOnSystem(t, true)
	dir := t.TempDir()
	syncs := durabletest.Watch(t, filepath.Join(dir, "badger"))
	check(t, open(t, dir, Options{}).Close(), nil)
	s := open(t, dir, Options{})
	syncs.Take()
	check(t, s.Write(Record([]byte("first"), nil)), nil)
	synced(t, syncs, newestLog(s, badgerdir.ValueLog)+" . "+newestLog(s, badgerdir.WriteAheadLog)+" .")

	var keys []Entry
	for i := range 2000 {
		keys = append(keys, Record([]byte{'k', byte(i >> 8), byte(i)}, make([]byte, valueThreshold-8)))
	}
	values := []Entry{Record([]byte("value"), make([]byte, valueLogSize/4))}
	for kind, entries := range map[badgerdir.Kind][]Entry{badgerdir.WriteAheadLog: keys, badgerdir.ValueLog: values} {
		for old := newestLog(s, kind); newestLog(s, kind) == old; {
			synced(t, syncs, "")
			check(t, s.Write(entries...), nil)
		}
		synced(t, syncs, newestLog(s, kind)+" .")
	}
}

func TestACommitWhoseSyncFailsIsNotAcknowledged(t *testing.T) {
	asOnSystem(t, false)
	dir := t.TempDir()
	syncs := durabletest.Watch(t, dir)
	s := open(t, dir, Options{})
	syncs.Fail(&os.PathError{Op: "sync", Err: syscall.EIO})
	check(t, s.Write(Record([]byte("k"), nil)), ErrFailed)
	syncs.Fail(nil)
	check(t, s.Write(Record([]byte("k"), nil)), ErrFailed)
}

func TestAValueLogIsKeptWhenTheCopiesOfItsValuesFailToSync(t *testing.T) {
	asOnSystem(t, false)
	dir := t.TempDir()
	syncs := durabletest.Watch(t, dir)
	s := open(t, dir, Options{})
	check(t, s.Write(Bulk([]byte("dead"), valueOf("dead", 1<<20)), Bulk([]byte("live"), valueOf("live", 999))), nil)
	check(t, s.Close(), nil)
	s = open(t, dir, Options{})
	check(t, errors.Join(s.Write(Delete([]byte("dead"))), s.flush(), s.db.Flatten(1)), nil)

	syncs.Fail(&os.PathError{Op: "sync", Err: syscall.EIO})
	if err := s.collect(); !errors.Is(err, ErrFailed) {
		t.Errorf("collecting gave %v, want %v", err, ErrFailed)
	}
	syncs.Fail(nil)
	check(t, s.Close(), nil)
	if _, err := os.Stat(s.files.PathOf(badgerdir.ValueLog, 1)); err != nil {
		t.Errorf("the only durable copy of a value is gone: %v", err)
	}
	holds(t, open(t, dir, Options{}), "live", valueOf("live", 999))
}
