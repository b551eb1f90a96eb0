//go:build !linux

package records

// birth is not asked for here. APFS gives no inode twice, and on Windows no file is found by its inode.
func birth(string) int64 { return 0 }
