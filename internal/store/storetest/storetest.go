// Package storetest harms the files of a store, for tests.
package storetest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Copy gives a folder as it is now. For a store that is open and idle, that is what a kill would leave.
// Files stay sparse: a stretch of zeros is taken for the start of their unwritten part.
func Copy(t testing.TB, dir string) string {
	t.Helper()
	to := t.TempDir()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(to, path[len(dir):])
		if entry.IsDir() {
			return os.MkdirAll(target, 0o700)
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		if err := errors.Join(os.WriteFile(target, Written(t, path), 0o600), os.Truncate(target, info.Size())); err != nil {
			return err
		}
		if entry.Name() == "reserve" { // which is all zeros, and not sparse
			return os.WriteFile(target, make([]byte, info.Size()), 0o600)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return to
}

// Written gives a file's bytes, up to the zeros with which it ends or which fill 64 KB.
func Written(t testing.TB, path string) (data []byte) {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for piece := make([]byte, 64<<10); ; {
		n, _ := io.ReadFull(file, piece)
		if bytes.Count(piece[:n], []byte{0}) == n {
			return bytes.TrimRight(data, "\x00")
		}
		data = append(data, piece[:n]...)
	}
}

// Flip changes the given bits of one byte.
func Flip(t testing.TB, path string, at int64, bits byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	var b [1]byte
	_, readErr := file.ReadAt(b[:], at)
	b[0] ^= bits
	_, err = file.WriteAt(b[:], at)
	if err := errors.Join(readErr, err, file.Close()); err != nil {
		t.Fatal(err)
	}
}
