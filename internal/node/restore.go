package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/durable"
	"github.com/weir/weir/internal/hub"
)

// Restoration says what a new data folder is to be made from.
type Restoration struct {
	Backups []Backup
	// SameInput promises that every topic will get again just what it got after the cut. Sinks then keep their IDs.
	SameInput bool
}

// Backup is one to restore. Its name is for messages.
type Backup struct {
	Name string
	io.Reader
}

// restoring is where a store is built. It gets its real name only when it is whole.
func (f folder) restoring() string { return filepath.Join(string(f), "restoring") }

// mustNotBeHalfRestored keeps a folder whose restore was killed from passing for a new one.
func (f folder) mustNotBeHalfRestored() error {
	if _, err := os.Stat(f.restoring()); err == nil {
		return admin.Errorf(admin.Conflict, "a restore into %s did not finish: run it again, or delete %s to start with nothing", f, f.restoring())
	}
	return nil
}

func (f folder) mustBeUnused() error {
	for _, path := range []string{f.store(), f.cache(), f.clustersFile()} {
		if _, err := os.Lstat(path); err == nil {
			return admin.Errorf(admin.Conflict, "%s holds a store already: move it away, or name another folder with --data", f)
		}
	}
	return nil
}

// missing lists the folders that create would make, innermost first.
func (f folder) missing() (paths []string) {
	for path := f.control(); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		paths = append(paths, path)
	}
	return paths
}

// Restore makes the data folder o.Dir from backups. If it fails, it takes away all that it has made.
func Restore(ctx context.Context, o Options, r Restoration) ([]backup.Summary, error) {
	f := folder(o.Dir)
	if err := f.mustBeUnused(); err != nil {
		return nil, err
	}
	made := f.missing()
	if err := f.create(); err != nil {
		return nil, err
	}
	lock, err := f.claim(ctx)
	if err != nil {
		return nil, err
	}
	summaries, err := f.restore(ctx, o, r)
	if err = errors.Join(err, lock.Unlock()); err != nil && len(made) > 0 && f.mustBeUnused() == nil {
		for _, path := range append([]string{lock.Path()}, made...) {
			_ = os.Remove(path) // one that is not empty has become someone else's
		}
	}
	return summaries, err
}

// restore needs the run lock.
func (f folder) restore(ctx context.Context, o Options, r Restoration) ([]backup.Summary, error) {
	if err := errors.Join(f.mustBeUnused(), os.RemoveAll(f.restoring())); err != nil {
		return nil, err
	}
	defer os.RemoveAll(f.restoring())
	h, err := hub.Open(f.restoring(), hub.Options{Logger: o.Logger, SweepEvery: -1})
	if err != nil {
		return nil, err
	}
	summaries, err := r.fill(ctx, h)
	if err := errors.Join(err, h.Close()); err != nil {
		return nil, classify(err)
	}
	durable.SyncFolder(f.restoring())
	return summaries, durable.Rename(f.restoring(), f.store())
}

func (r Restoration) fill(ctx context.Context, h *hub.Hub) (summaries []backup.Summary, err error) {
	for _, b := range r.Backups {
		summary, err := h.Restore(ctx, b)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", b.Name, err)
		}
		summaries = append(summaries, summary)
	}
	if r.SameInput {
		return summaries, nil
	}
	for _, name := range h.Namespaces() {
		namespace, err := h.Namespace(name)
		if err == nil {
			err = engine.RenewSinks(namespace)
		}
		if err != nil {
			return nil, err
		}
	}
	return summaries, nil
}
