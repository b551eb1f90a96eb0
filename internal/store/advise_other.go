//go:build !linux

package store

import "os"

// adviseMapping is needed only on Linux.
func adviseMapping(*os.File, bool) {}
