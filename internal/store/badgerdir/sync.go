package badgerdir

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/internal/durable"
)

// What Badger logs at the three steps of each write, from the one goroutine that writes. It offers no other hook.
const (
	beforeValues = "writeRequests called. Writing to value log"
	afterValues  = "Writing to memtable"
	afterKeys    = "Sending updates to subscribers"
)

const (
	// bulkValues is the number of bytes for the value log from which a commit counts as bulk.
	bulkValues = 256 << 10
	// SmallRun is the number of smaller commits in a row after which the value log is set up for small writes.
	SmallRun = 8
)

// Syncer finishes what Badger's own syncing leaves undone.
//
// Badger writes the value log and then the write-ahead log through mapped memory, and calls
// msync after each. It syncs neither a new log's name nor, on macOS, the drive. The Syncer does
// both at the same two points. So no key is durable before its value, and no write returns before
// both are. That includes Badger's own writes, after which it deletes the log that they came from.
type Syncer struct {
	values, keys activeLog
	writes       atomic.Uint64 // that have been synced
	// smallCommits counts the commits to the value log since the last bulk one.
	smallCommits atomic.Int64
}

// activeLog is the newest log of one kind. It belongs to Badger's writing goroutine.
type activeLog struct {
	dir            *Dir
	kind           Kind
	msyncIsDurable bool
	file           *os.File
	next           string // the path of the log that will follow
	small          bool   // its mapping is set up for small writes
}

// Syncer is told whether msync waits for the drive itself on this system.
func (d *Dir) Syncer(msyncIsDurable bool) *Syncer {
	s := &Syncer{
		values: activeLog{dir: d, kind: ValueLog, msyncIsDurable: msyncIsDurable},
		keys:   activeLog{dir: d, kind: WriteAheadLog, msyncIsDurable: msyncIsDurable},
	}
	s.smallCommits.Store(SmallRun)
	return s
}

// Writes counts the writes that have been synced.
func (s *Syncer) Writes() uint64 { return s.writes.Load() }

// Expect is told, before each commit, how many of its bytes go to the value log.
func (s *Syncer) Expect(bytes int) {
	if bytes >= bulkValues {
		s.smallCommits.Store(0)
	} else if bytes > 0 {
		s.smallCommits.Add(1)
	}
}

// Step must be given the format of each line that Badger logs for debugging.
func (s *Syncer) Step(line string) error {
	switch line {
	case beforeValues:
		s.values.advise(s.smallCommits.Load() >= SmallRun)
		s.keys.advise(true)
	case afterValues:
		return s.values.sync()
	case afterKeys:
		defer s.writes.Add(1)
		return s.keys.sync()
	}
	return nil
}

// Close comes after Badger's own.
func (s *Syncer) Close() error { return errors.Join(s.values.close(), s.keys.close()) }

// ReportsFailedSync says whether the format of an error that Badger logs is that of a failed sync.
// Badger reports a failed sync of its value log there and nowhere else.
func ReportsFailedSync(format string) bool { return strings.Contains(format, "sync") }

// ReportsUnreadValue says whether the format of an error that Badger logs is that of a value which cannot be read.
func ReportsUnreadValue(format string) bool { return strings.Contains(format, "Key: %v") }

// sync makes durable what Badger has just written, and the name of any log that it has begun.
func (l *activeLog) sync() error {
	if l.file == nil {
		return l.openNewest()
	}
	if !l.msyncIsDurable {
		if err := durable.Sync(l.file); err != nil {
			return err
		}
	}
	if _, err := os.Stat(l.next); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return l.openNewest()
}

// openNewest opens the newest log, and makes it and its name durable.
func (l *activeLog) openNewest() error {
	l.advise(false) // from now on it is only read, and readers gain from read-ahead
	if err := l.close(); err != nil {
		return err
	}
	logs := l.dir.Files(l.kind)
	if len(logs) == 0 {
		return fmt.Errorf("no %s file can be found in %s", l.kind, l.dir.path)
	}
	newest := logs[len(logs)-1]
	file, err := os.OpenFile(newest.Path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	l.file = file
	l.next = l.dir.PathOf(l.kind, newest.Number+1)
	if err := durable.Sync(file); err != nil {
		return err
	}
	return durable.SyncFolder(l.dir.path)
}

// advise sets the log's mapping up for small writes, or for bulk.
func (l *activeLog) advise(small bool) {
	if l.file != nil && l.small != small {
		adviseMapping(l.file, small)
		l.small = small
	}
}

func (l *activeLog) close() error {
	if l.file == nil {
		return nil
	}
	err := l.file.Close()
	l.file = nil
	return err
}
