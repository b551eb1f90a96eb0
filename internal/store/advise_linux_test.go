package store

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/store/badgerdir"
)

// bytesWritten is what this process has given the kernel to write to disks.
func bytesWritten(t *testing.T) int64 {
	var usage syscall.Rusage
	check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage), nil)
	return usage.Oublock * 512
}

func TestASmallCommitWritesLittleAlsoAfterBulk(t *testing.T) {
	const commits, limit = 300, 16 << 10
	s := open(t, t.TempDir(), Options{})
	write := func(count, size int) (each int64) {
		before := bytesWritten(t)
		for i := range count {
			check(t, s.Write(Record(fmt.Append(nil, "key", i), make([]byte, size))), nil)
		}
		return (bytesWritten(t) - before) / int64(count)
	}
	for _, size := range []int{400, 1000} { // the second goes to the value log
		if write(8, 1<<20) == 0 {
			t.Skip("the temporary folder is on no disk")
		}
		write(badgerdir.SmallRun, size)
		if each := write(commits, size); each > limit {
			t.Errorf("a commit of %d bytes wrote %d KB", size, each>>10)
		}
	}
}
