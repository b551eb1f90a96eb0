package badgerdir

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// largestFolio is the most that Linux caches in one piece, with pages of 4 KB.
const largestFolio = 2 << 20

// adviseMapping tells Linux whether writes through Badger's mapping of a log will be small.
//
// Read-ahead caches a mapped file in large folios, and a sync writes each dirty one whole.
// That is fastest for bulk, and costs a small commit a hundred times its size. Advice
// changes no data, so if any of it fails, more is written and nothing is lost.
func adviseMapping(file *os.File, small bool) {
	start, end, found := findMapping(file)
	if !found {
		return
	}
	if !small {
		madvise(start, end, unix.MADV_NORMAL)
		return
	}
	madvise(start, end, unix.MADV_RANDOM)

	// The next writes would still land in the folios that were read ahead, so those are dropped from the cache.
	written, err := unix.Seek(int(file.Fd()), 0, unix.SEEK_HOLE)
	if err != nil {
		return
	}
	tail := max(written-1, 0) / largestFolio * largestFolio
	madvise(min(start+uintptr(tail), end), end, unix.MADV_PAGEOUT)
	_ = unix.Fadvise(int(file.Fd()), tail, 0, unix.FADV_DONTNEED)
}

func madvise(start, end, advice uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, advice)
}

// findMapping gives the addresses at which this process has mapped a file, since Badger keeps them to itself.
func findMapping(file *os.File) (start, end uintptr, found bool) {
	path, err := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd()))
	if err != nil {
		return 0, 0, false
	}
	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		if strings.HasSuffix(line, " "+path+"\n") {
			_, err := fmt.Sscanf(line, "%x-%x", &start, &end)
			return start, end, err == nil
		}
	}
	return 0, 0, false
}
