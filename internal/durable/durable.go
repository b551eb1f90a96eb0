// Package durable gives files names that outlast a power cut.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// SyncFolder makes the names in a folder durable, on the file systems that can.
func SyncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}

// Rename is [os.Rename] within one folder.
func Rename(from, to string) error {
	err := os.Rename(from, to)
	SyncFolder(filepath.Dir(to))
	return err
}

// Replace puts what write gives at path in one step, or leaves path as it was.
// Until then the file lies beside it, with a name that ends in ".partial".
func Replace(path string, mode fs.FileMode, write func(*os.File) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err = write(draft); err == nil {
		err = errors.Join(draft.Chmod(mode), draft.Sync())
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return Rename(draft.Name(), path)
}
