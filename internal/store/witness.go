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
	// witnessFile has the version of the last commit.
	witnessFile = "witness"
	// tallyFile has what the store's user last said that it holds.
	tallyFile = "tally"
)

// readBeside gives nil for a file that is missing or damaged.
func readBeside(dir, name string) []byte {
	framed, _ := os.ReadFile(filepath.Join(dir, name))
	value, _ := unframe([]byte(name), framed)
	return value
}

func readWitness(dir string) uint64 {
	if value := readBeside(dir, witnessFile); len(value) == 8 {
		return binary.BigEndian.Uint64(value)
	}
	return 0
}

func (s *Store) openWitness() (err error) {
	flag := os.O_WRONLY | os.O_CREATE
	if readWitness(s.dir) == 0 {
		flag |= os.O_TRUNC
	}
	s.witness, err = os.OpenFile(filepath.Join(s.dir, witnessFile), flag, 0o600)
	return err
}

func (s *Store) bearWitness(version uint64) {
	_, _ = s.witness.WriteAt(Record([]byte(witnessFile), binary.BigEndian.AppendUint64(nil, version)).value, 0) // the last one stays true
}

func (s *Store) closeWitness() error { return errors.Join(s.witness.Sync(), s.witness.Close()) }

// SetSummary keeps a summary of what is durable, apart from the files that it tells of. Calls must not overlap.
func (s *Store) SetSummary(tally []byte) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.users.Done()
	path := filepath.Join(s.dir, tallyFile)
	if err := os.WriteFile(path+".new", Record([]byte(tallyFile), tally).value, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Summary gives what SetSummary last kept, or nil.
func (s *Store) Summary() []byte { return readBeside(s.dir, tallyFile) }
