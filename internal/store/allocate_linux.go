package store

import (
	"os"
	"syscall"
)

// allocate gives a file so many bytes of the disk, without writing them.
func allocate(file *os.File, size int64) error { return syscall.Fallocate(int(file.Fd()), 0, 0, size) }
