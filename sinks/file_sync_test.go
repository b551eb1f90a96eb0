package sinks

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/durable/durabletest"
)

func synced(t *testing.T, syncs *durabletest.Syncs, want string) {
	t.Helper()
	if got := syncs.Take(); got != want {
		t.Errorf("synced %q, want %q", got, want)
	}
}

func TestAFileAndItsNewFoldersAreSyncedBeforeItsCursorIsGiven(t *testing.T) {
	root := t.TempDir()
	syncs, o := durabletest.Watch(t, root), &outlet{}
	w := o.open(t, sinkTo(filepath.Join(root, "out", "day", "rows.jsonl")))
	synced(t, syncs, "out . out/day out/day/rows.jsonl")
	must(t, w.Write(t.Context(), events("1")))
	o.commit(t, w)
	synced(t, syncs, "out/day/rows.jsonl")
}

func TestAFolderThatFailsToSyncFailsTheSink(t *testing.T) {
	root := t.TempDir()
	sink, syncs := sinkTo(filepath.Join(root, "rows.jsonl")), durabletest.Watch(t, root)
	syncs.Fail(syscall.EIO)
	if _, err := sink.Open(t.Context(), &outlet{}); !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v", err)
	}
	syncs.Fail(syscall.EINVAL) // from a file system that cannot sync folders
	w, err := sink.Open(t.Context(), &outlet{})
	must(t, err)
	must(t, w.Close())
}
