package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
)

const (
	// discardFile has Badger's count of the garbage in each value log: pairs of 8-byte numbers, by rising file, and then zeros.
	discardFile     = "DISCARD"
	discardFileSize = 1 << 20
)

func (s *Store) valueLog(number uint32) string {
	return filepath.Join(s.badgerDir(), fmt.Sprintf("%06d%s", number, valueLogSuffix))
}

// prepare puts right what would make Badger fail or do harm as it opens a sound tree. It loses nothing.
func (s *Store) prepare(furthest pointer) error {
	dir := s.badgerDir()
	for _, f := range slices.Concat(listFiles(dir, writeAheadLog), listFiles(dir, valueLogSuffix)) {
		if err := mendLogHeader(f.path); err != nil {
			return err
		}
	}
	// Badger makes these two anew. One holds no key, and the other only hastens the giving back of space.
	if _, err := badger.OpenKeyRegistry(badger.KeyRegistryOptions{Dir: dir, ReadOnly: true}); err != nil {
		s.discard(badger.KeyRegistryFileName)
	}
	if _, sound := readGarbage(dir); !sound {
		s.discard(discardFile)
	}
	var newest uint64
	for _, f := range listFiles(dir, valueLogSuffix) {
		newest = f.number
	}
	switch {
	case newest < uint64(furthest.file): // Badger would use the number again, and old keys would lead to new values
		return os.WriteFile(s.valueLog(furthest.file), make([]byte, logHeaderSize), 0o600)
	case newest > 0 && newest == uint64(furthest.file):
		return s.bridgeDamage(furthest.file, int64(furthest.offset)+1)
	}
	return nil
}

func (s *Store) discard(name string) {
	s.options.Logger.Warn("a file that holds no data is damaged, and is made anew", "file", name)
	_ = os.Remove(filepath.Join(s.badgerDir(), name)) // else Badger says what is wrong
}

// mendLogHeader also removes an empty log, which a kill leaves while Badger creates or deletes one.
func mendLogHeader(path string) error {
	f, err := openLog(path, os.O_RDWR)
	if err != nil {
		return err
	}
	if f.size == 0 {
		return errors.Join(f.close(), os.Remove(path))
	}
	var keyID, none [logKeyIDSize]byte
	if _, failed := f.file.ReadAt(keyID[:], 0); failed == nil && !bytes.Equal(keyID[:], none[:]) {
		_, err = f.file.WriteAt(none[:], 0)
	}
	return errors.Join(err, f.close())
}

// bridgeDamage lets Badger walk a value log up to end. It does that to the
// newest when it opens, and to any that it collects, and destroys all that follows the first damage.
func (s *Store) bridgeDamage(number uint32, end int64) error {
	f, err := openLog(s.valueLog(number), os.O_RDWR)
	if err != nil {
		return err
	}
	f.walk(end, func(change) {}, func(from, to int64) {
		s.options.Logger.Error("a value log is damaged; weir verify says what it held", "file", f.file.Name(), "from", from, "to", to)
		err = errors.Join(err, f.bridge(from, to))
	})
	return errors.Join(err, f.close())
}

// readGarbage gives the bytes of garbage in each value log. It is not sound if it would make Badger panic or spin.
func readGarbage(dir string) (garbage map[uint32]int64, sound bool) {
	file, err := os.Open(filepath.Join(dir, discardFile))
	if err != nil {
		return nil, errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	info, err := file.Stat()
	garbage, sound = map[uint32]int64{}, err == nil && (info.Size() == 0 || info.Size() >= discardFileSize)
	var slot struct{ Number, Garbage uint64 }
	for slots, last := bufio.NewReader(file), uint64(0); binary.Read(slots, binary.BigEndian, &slot) == nil && slot.Number != 0; last = slot.Number {
		sound = sound && slot.Number > last && slot.Number <= math.MaxUint32 && slot.Garbage <= math.MaxInt64
		garbage[uint32(slot.Number)] = int64(slot.Garbage)
	}
	return garbage, sound
}
