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
	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/durable"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
)

// RestoreOptions says what a new data folder is to be made from.
type RestoreOptions struct {
	Backups []Backup
	// SameInput promises that every topic will get again just what it got after the backup. Sinks then keep their IDs.
	SameInput bool
}

// Backup is a backup to restore. Its name is for messages.
type Backup struct {
	Name string
	io.Reader
}

// restoring is where a store is built. It gets its real name only when it is whole.
func (f folder) restoring() string { return filepath.Join(string(f), "restoring") }

// mustNotBeHalfRestored keeps a folder whose restore was killed from passing for a new one.
func (f folder) mustNotBeHalfRestored() error {
	if _, err := os.Stat(f.restoring()); err == nil {
		return api.Errorf(api.Conflict,
			"a restore or salvage into %s did not finish: run it again, or delete %s to start with nothing",
			f, f.restoring())
	}
	return nil
}

func (f folder) mustBeUnused() error {
	for _, path := range []string{f.store(), f.cache(), f.clustersFile()} {
		if _, err := os.Lstat(path); err == nil {
			return api.Errorf(api.Conflict, "%s holds a store already: move it away, or name another folder", f)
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

// Restore makes the data folder o.Dir from backups.
func Restore(ctx context.Context, o Options, r RestoreOptions) (summaries []backup.Summary, err error) {
	err = folder(o.Dir).build(ctx, o, func(h *hub.Hub) error {
		for _, b := range r.Backups {
			summary, err := h.Restore(ctx, b)
			if err != nil {
				return fmt.Errorf("%s: %w", b.Name, err)
			}
			summaries = append(summaries, summary)
		}
		if r.SameInput {
			return nil
		}
		return renewSinks(h)
	})
	return summaries, err
}

// build makes a new data folder with what fill stores. If it fails, it takes away all that it has made.
func (f folder) build(ctx context.Context, o Options, fill func(*hub.Hub) error) error {
	if err := f.mustBeUnused(); err != nil {
		return err
	}
	made := f.missing()
	if err := f.create(); err != nil {
		return err
	}
	lock, err := f.lockForRun(ctx)
	if err != nil {
		return err
	}
	err = errors.Join(f.buildStore(o, fill), lock.Unlock())
	if err != nil && len(made) > 0 && f.mustBeUnused() == nil {
		for _, path := range append([]string{lock.Path()}, made...) {
			_ = os.Remove(path) // one that is not empty has become someone else's
		}
	}
	return err
}

// buildStore needs the run lock.
func (f folder) buildStore(o Options, fill func(*hub.Hub) error) error {
	if err := errors.Join(f.mustBeUnused(), os.RemoveAll(f.restoring())); err != nil {
		return err
	}
	defer os.RemoveAll(f.restoring())
	h, err := broker.Open(f.restoring(), hub.Options{Logger: o.Logger, SweepEvery: -1})
	if err != nil {
		return err
	}
	if err := errors.Join(fill(h), h.Close()); err != nil {
		return service.Classify(err)
	}
	if err := durable.SyncFolder(f.restoring()); err != nil {
		return err
	}
	return durable.Rename(f.restoring(), f.store())
}

func renewSinks(h *hub.Hub) error {
	for _, name := range h.Namespaces() {
		namespace, err := h.Namespace(name)
		if err == nil {
			err = engine.RenewSinks(namespace)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
