package store

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
)

// Two files beside Badger's say how far the store had come, so that a log
// which has lost its end is not taken for one that ended there. They are written
// after the commits that they tell of, and not synced until the store is closed.
// A power cut can leave them behind the store, or unreadable, but never ahead of it.
const (
	// highWaterFile has the high-water mark: the version of the last commit.
	highWaterFile = "witness"
	// summaryFile has what was last given to SetSummary.
	summaryFile = "tally"
)

// readChecked gives nil for a file that is missing or damaged.
func readChecked(dir, name string) []byte {
	framed, _ := os.ReadFile(filepath.Join(dir, name))
	value, _ := unframe([]byte(name), framed)
	return value
}

func readHighWater(dir string) uint64 {
	if value := readChecked(dir, highWaterFile); len(value) == 8 {
		return binary.BigEndian.Uint64(value)
	}
	return 0
}

func (s *Store) openHighWater() (err error) {
	flag := os.O_WRONLY | os.O_CREATE
	if readHighWater(s.dir) == 0 {
		flag |= os.O_TRUNC
	}
	s.highWater, err = os.OpenFile(filepath.Join(s.dir, highWaterFile), flag, 0o600)
	return err
}

func (s *Store) setHighWater(version uint64) {
	record := Record([]byte(highWaterFile), binary.BigEndian.AppendUint64(nil, version))
	_, _ = s.highWater.WriteAt(record.value, 0) // if this fails, the earlier mark is still true
}

func (s *Store) closeHighWater() error { return errors.Join(s.highWater.Sync(), s.highWater.Close()) }

// SetSummary keeps a summary of what is durable, apart from the files that it tells of. Calls must not overlap.
func (s *Store) SetSummary(summary []byte) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.users.Done()
	path := filepath.Join(s.dir, summaryFile)
	if err := os.WriteFile(path+".new", Record([]byte(summaryFile), summary).value, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Summary gives what SetSummary last kept, or nil.
func (s *Store) Summary() []byte { return readChecked(s.dir, summaryFile) }
