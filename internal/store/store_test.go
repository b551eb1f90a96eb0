package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func open(t *testing.T, dir string, o Options) *Store {
	t.Helper()
	s, err := Open(dir, o)
	check(t, err, nil)
	t.Cleanup(func() { check(t, s.Close(), nil) })
	return s
}

func check(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func holds(t *testing.T, s *Store, key string, want []byte) {
	t.Helper()
	if got, err := s.Get([]byte(key)); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%q holds %.20q (%v), want %.20q", key, got, err, want)
	}
}

func TestOnlyOneHoldsTheFolder(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	_, err := Open(dir, Options{})
	check(t, err, ErrLocked)
	check(t, s.Close(), nil)
	open(t, dir, Options{})
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, formatFile), []byte("weir store format 7\n"), 0o600), nil)
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "format 7") {
		t.Errorf("got %v", err)
	}
	_, err := os.Stat(filepath.Join(dir, "badger"))
	check(t, err, os.ErrNotExist)
}

func TestAnOlderStoreIsMarkedSoThatItsOwnWeirRefusesIt(t *testing.T) {
	dir := t.TempDir()
	check(t, open(t, dir, Options{}).Close(), nil)
	check(t, os.WriteFile(filepath.Join(dir, formatFile), []byte("weir store format 1\n"), 0o600), nil)
	open(t, dir, Options{})
	if format, err := readFormat(dir); format != Format {
		t.Errorf("it has format %d: %v", format, err)
	}
}

func TestAStoreWhoseFilesAreGoneIsNotTakenForEmpty(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	check(t, errors.Join(s.Close(), os.RemoveAll(s.files.Path())), nil)
	_, err := Open(dir, Options{})
	check(t, err, ErrDamaged)
}

func TestEmptyLogsLeftByAKillDoNoHarm(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	check(t, errors.Join(s.Write(Record([]byte("k"), []byte("v"))), s.Close()), nil)
	for _, name := range []string{"000009.vlog", "00009.mem"} {
		check(t, os.WriteFile(filepath.Join(s.files.Path(), name), nil, 0o600), nil)
	}
	holds(t, open(t, dir, Options{}), "k", []byte("v"))
}

func TestJobsThatWaitShareOneCommit(t *testing.T) {
	commits := 0
	s := open(t, t.TempDir(), Options{Committed: func(time.Duration) { commits++ }})
	entered, release := make(chan struct{}), make(chan struct{})
	s.Start(Job{Prepare: func(entries []Entry) ([]Entry, error) {
		close(entered)
		<-release
		return entries, nil
	}})
	<-entered
	refusal := errors.New("refused")
	var waits []func() error
	for i := range byte(100) {
		waits = append(waits, s.Start(Job{Entries: []Entry{Record([]byte("k"), []byte{i})}}))
	}
	refused := s.Start(Job{Entries: []Entry{Record([]byte("k"), nil)}, Prepare: func([]Entry) ([]Entry, error) { return nil, refusal }})
	close(release)
	check(t, refused(), refusal)
	for _, wait := range waits {
		check(t, wait(), nil)
	}
	if holds(t, s, "k", []byte{99}); commits != 1 {
		t.Errorf("there were %d commits", commits)
	}
}

func TestAJobIsStoredWholeUpToItsLimitAndRefusedBeyond(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	value := bytes.Repeat([]byte{7}, 300)
	var entries []Entry
	for i := range MaxWeight/EntryWeight + 1 {
		entries = append(entries, Bulk(fmt.Append(nil, i), value))
	}
	check(t, s.Write(entries...), ErrTooLarge)
	_, err := s.Get([]byte("1"))
	check(t, err, ErrNotFound)
	check(t, s.Write(entries[1:]...), nil)
	holds(t, s, "1", value)
	holds(t, s, fmt.Sprint(len(entries)-1), value)
}

func TestAFailedSyncStopsAllWriting(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	check(t, s.Do(Job{Entries: []Entry{Record([]byte("k"), nil)}, Prepare: func(entries []Entry) ([]Entry, error) {
		badgerLogger{s}.Errorf("Error while curlf sync: %v\n", os.ErrInvalid)
		return entries, nil
	}}), ErrFailed)
	check(t, s.Write(Record([]byte("later"), nil)), ErrFailed)
	_, err := s.Get([]byte("later"))
	check(t, err, ErrNotFound)
}
