package badgerdir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
)

// Repair puts right what would make Badger fail or do harm as it opens a tree that has no problems. It loses nothing.
func (d *Dir) Repair(tree *Tree) error {
	for _, f := range slices.Concat(d.Files(WriteAheadLog), d.Files(ValueLog)) {
		if err := repairLogHeader(f.Path); err != nil {
			return err
		}
	}
	// Badger makes these two anew. One holds no key, and the other only hastens the giving back of space.
	if _, err := badger.OpenKeyRegistry(badger.KeyRegistryOptions{Dir: d.path, ReadOnly: true}); err != nil {
		d.removeDamaged(badger.KeyRegistryFileName)
	}
	if _, valid := d.readGarbage(); !valid {
		d.removeDamaged(discardFile)
	}
	var newest uint64
	for _, f := range d.Files(ValueLog) {
		newest = f.Number
	}
	lastUsed := uint64(tree.furthest.file)
	switch {
	case newest < lastUsed: // Badger would use the number again, and old keys would lead to new values
		return os.WriteFile(d.PathOf(ValueLog, lastUsed), make([]byte, logHeaderSize), 0o600)
	case newest > 0 && newest == lastUsed:
		return d.bridgeDamage(lastUsed, int64(tree.furthest.offset)+1)
	}
	return nil
}

func (d *Dir) removeDamaged(name string) {
	d.logger.Warn("a file that holds no data is damaged, and is made anew", "file", name)
	_ = os.Remove(filepath.Join(d.path, name)) // if this fails, Badger says what is wrong
}

// repairLogHeader also removes an empty log, which a kill leaves while Badger creates or deletes one.
func repairLogHeader(path string) error {
	f, err := openLog(path, os.O_RDWR)
	if err != nil {
		return err
	}
	if f.size == 0 {
		return errors.Join(f.close(), os.Remove(path))
	}
	var keyID, none [logKeyIDSize]byte
	if _, readErr := f.file.ReadAt(keyID[:], 0); readErr == nil && keyID != none {
		_, err = f.file.WriteAt(none[:], 0)
	}
	return errors.Join(err, f.close())
}

// bridgeDamage lets Badger walk a value log up to end. Badger walks the newest log when
// it opens, and any that it collects, and destroys all that follows the first damage.
func (d *Dir) bridgeDamage(number uint64, end int64) error {
	path := d.PathOf(ValueLog, number)
	f, err := openLog(path, os.O_RDWR)
	if err != nil {
		return err
	}
	f.walk(end, func(change) {}, func(from, to int64) {
		d.logger.Error("a value log is damaged; weir verify says what it held", "file", path, "from", from, "to", to)
		err = errors.Join(err, f.bridge(from, to))
	})
	return errors.Join(err, f.close())
}
