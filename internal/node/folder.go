package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/weir/weir/internal/durable"
)

// folder is a data folder.
//
// The store admits one process at a time, and whoever has it answers the
// others on the socket. A run comes first: it holds the run lock from before it
// opens the store until after it has closed it. Other commands do not open the
// store while that lock is held, and let go of the store when it is taken. Both
// locks end with their process, so a kill leaves nothing to clean up.
type folder string

func (f folder) store() string   { return filepath.Join(string(f), "store") }
func (f folder) cache() string   { return filepath.Join(string(f), "cache") }
func (f folder) control() string { return filepath.Join(string(f), "control") }

func (f folder) runLock() *flock.Flock { return flock.New(filepath.Join(f.control(), "run.lock")) }

// create makes what is missing. Only the owner can reach the socket.
func (f folder) create() error {
	if err := durable.MkdirAll(f.control(), 0o700); err != nil {
		return fmt.Errorf("cannot use %s as the data folder: %w", f, err)
	}
	return nil
}

func (f folder) mustExist() error {
	for _, path := range []string{f.store(), f.control()} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fmt.Errorf("there is no Weir data in %s: run a file first, or name another folder with --data", f)
}

const (
	pollInterval = 20 * time.Millisecond
	// lockTimeout outlasts another command's check of the run lock, and a run that is just ending.
	lockTimeout = 2 * time.Second
)

// lockForRun takes the run lock.
func (f folder) lockForRun(ctx context.Context) (*flock.Flock, error) {
	attempt, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock := f.runLock()
	_, err := lock.TryLockContext(attempt, pollInterval)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, fmt.Errorf("another weir run is using %s: "+
			"stop it, give it both files, or name another folder with --data", f)
	}
	return lock, err
}

// lockedForRun reports whether a run has the folder, or waits for it.
func (f folder) lockedForRun() (bool, error) {
	lock := f.runLock()
	free, err := lock.TryRLock()
	if err != nil {
		return false, err
	}
	return !free, lock.Unlock()
}
