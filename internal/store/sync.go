package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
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
	// A commit with bulkValues bytes for the value log is bulk. A run of smallRun others ends the bulk.
	bulkValues = 256 << 10
	smallRun   = 8
)

// msyncIsDurable says that msync waits for the drive itself. On macOS it leaves the data in the drive's cache.
var msyncIsDurable = runtime.GOOS == "linux"

// syncer finishes what Badger's own syncing leaves undone.
//
// Badger writes the value log and then the write-ahead log through mapped memory, and calls
// msync after each. It syncs neither a new log's name nor, on macOS, the drive. The syncer does
// both at the same two points. So no key is durable before its value, and no write returns before
// both are. That includes Badger's own writes, after which it deletes the log that they came from.
type syncer struct {
	values, keys openLogFile
	writes       atomic.Uint64 // that have been synced
	// smallCommits counts the commits to the value log since the last bulk one.
	smallCommits atomic.Int64
}

// openLogFile is the newest log of one kind. It belongs to Badger's writing goroutine.
type openLogFile struct {
	dir, suffix string
	digits      int // of the numbers in the names
	file        *os.File
	next        string // the path of the log that will follow
	small       bool   // its mapping is set up for small writes
}

func newSyncer(dir string) *syncer {
	s := &syncer{
		values: openLogFile{dir: dir, suffix: valueLogSuffix, digits: 6},
		keys:   openLogFile{dir: dir, suffix: writeAheadLog, digits: 5},
	}
	s.smallCommits.Store(smallRun)
	return s
}

// expect is told of each commit before it is written.
func (s *syncer) expect(entries []Entry) {
	bytes := 0
	for _, e := range entries {
		if len(e.value) >= valueThreshold {
			bytes += len(e.value)
		}
	}
	if bytes >= bulkValues {
		s.smallCommits.Store(0)
	} else if bytes > 0 {
		s.smallCommits.Add(1)
	}
}

// step is given each line that Badger logs for debugging.
func (s *syncer) step(line string) error {
	switch line {
	case beforeValues:
		s.values.suit(s.smallCommits.Load() >= smallRun)
		s.keys.suit(true)
	case afterValues:
		return s.values.sync()
	case afterKeys:
		defer s.writes.Add(1)
		return s.keys.sync()
	}
	return nil
}

func (s *syncer) close() error { return errors.Join(s.values.close(), s.keys.close()) }

// sync makes durable what Badger has just written, and the name of any log that it has begun.
func (l *openLogFile) sync() error {
	if l.file == nil {
		return l.moveOn()
	}
	if !msyncIsDurable {
		if err := durable.Sync(l.file); err != nil {
			return err
		}
	}
	if _, err := os.Stat(l.next); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return l.moveOn()
}

// moveOn opens the newest log, and makes it and its name durable.
func (l *openLogFile) moveOn() error {
	l.suit(false) // for those who read it
	if err := l.close(); err != nil {
		return err
	}
	logs := listFiles(l.dir, l.suffix)
	if len(logs) == 0 {
		return fmt.Errorf("no %s file can be found in %s", l.suffix, l.dir)
	}
	newest := logs[len(logs)-1]
	file, err := os.OpenFile(newest.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	l.file = file
	l.next = filepath.Join(l.dir, fmt.Sprintf("%0*d%s", l.digits, newest.number+1, l.suffix))
	if err := durable.Sync(file); err != nil {
		return err
	}
	return durable.SyncFolder(l.dir)
}

// suit sets the log's mapping up for small writes, or for bulk.
func (l *openLogFile) suit(small bool) {
	if l.file != nil && l.small != small {
		adviseMapping(l.file, small)
		l.small = small
	}
}

func (l *openLogFile) close() error {
	if l.file == nil {
		return nil
	}
	err := l.file.Close()
	l.file = nil
	return err
}
