//go:build !unix

package records

import "io/fs"

// inode is not known here, so renamed files are found by name and content alone.
func inode(fs.FileInfo) uint64 { return 0 }
