package store

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
)

const (
	smallLog     = 4 << 20
	maxSmallLogs = 64
)

// condemnSmallLogs has the next Reclaim merge them, if they are many. It comes before Badger opens.
//
// Badger starts a new value log each time it opens, and keeps every log open and
// mapped until half of it is garbage. A store that is opened often would in the end
// run out of descriptors. Counted as garbage, a log is collected, which moves its live values to the newest.
func (s *Store) condemnSmallLogs() error {
	garbage, _ := readGarbage(s.badgerDir())
	var slots []byte
	small := 0
	for _, f := range listFiles(s.badgerDir(), valueLogSuffix) {
		count := garbage[uint32(f.number)]
		if info, err := os.Stat(f.path); err == nil && info.Size() < smallLog {
			// Badger takes the log with the most garbage, and gives up if that one is mostly live.
			small, count = small+1, 2*valueLogSize
		}
		slots = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(slots, f.number), uint64(count))
	}
	if small < maxSmallLogs {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(s.badgerDir(), discardFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	s.crowded.Store(true)
	_, err = file.Write(append(slots, make([]byte, discardFileSize)...))
	return errors.Join(err, file.Close())
}
