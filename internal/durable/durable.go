// Package durable makes files, and their names, outlast a power cut.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Sync makes an open file or folder durable. On macOS that flushes the drive's cache too. Only tests replace it.
var Sync = (*os.File).Sync

// SyncFolder makes the names in a folder durable. It does nothing where the system cannot, or the folder may not be read.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	defer folder.Close()
	err = Sync(folder)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// MkdirAll is [os.MkdirAll], and makes the name of each new folder durable.
func MkdirAll(path string, mode fs.FileMode) error {
	var parents []string
	for folder := filepath.Clean(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(folder); err == nil {
			break
		}
		parents = append(parents, filepath.Dir(folder))
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	for _, parent := range parents {
		if err := SyncFolder(parent); err != nil {
			return err
		}
	}
	return nil
}

// Rename is [os.Rename] within one folder.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(to))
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
		err = errors.Join(draft.Chmod(mode), Sync(draft))
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return Rename(draft.Name(), path)
}
