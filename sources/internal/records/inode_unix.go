//go:build unix

package records

import (
	"io/fs"
	"syscall"
)

// inode names a file across renames and restarts. It is 0 where it is not known.
func inode(info fs.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}
