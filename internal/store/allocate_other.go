//go:build !linux

package store

import (
	"crypto/rand"
	"io"
	"os"
)

// allocate gives a file so many bytes of the disk. They are random, since a file system may compress.
func allocate(file *os.File, size int64) error {
	end, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = io.CopyN(file, rand.Reader, size-end)
	}
	return err
}
