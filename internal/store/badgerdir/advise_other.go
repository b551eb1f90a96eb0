//go:build !linux

package badgerdir

import "os"

// adviseMapping is needed only on Linux.
func adviseMapping(*os.File, bool) {}
