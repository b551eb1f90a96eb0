package badgerdir

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
)

const (
	// discardFile has Badger's count of the garbage in each value log:
	// pairs of 8-byte numbers, by rising file, and then zeros.
	discardFile     = "DISCARD"
	discardFileSize = 1 << 20

	smallLog = 4 << 20
	// MaxSmallLogs is how many small value logs it takes for them to be merged.
	MaxSmallLogs = 64
)

// readGarbage gives the bytes of garbage in each value log. The file is not valid if it would make Badger panic or spin.
func (d *Dir) readGarbage() (garbage map[uint64]int64, valid bool) {
	file, err := os.Open(filepath.Join(d.path, discardFile))
	if err != nil {
		return nil, errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	info, err := file.Stat()
	valid = err == nil && (info.Size() == 0 || info.Size() >= discardFileSize)
	garbage = map[uint64]int64{}
	slots := bufio.NewReader(file)
	var previous uint64
	for {
		var slot struct{ Number, Garbage uint64 }
		if err := binary.Read(slots, binary.BigEndian, &slot); err != nil || slot.Number == 0 {
			return garbage, valid
		}
		inRange := slot.Number <= math.MaxUint32 && slot.Garbage <= math.MaxInt64
		valid = valid && inRange && slot.Number > previous
		garbage[slot.Number] = int64(slot.Garbage)
		previous = slot.Number
	}
}

// MarkSmallLogs counts the small value logs as garbage, if they are many. Badger must not be open.
//
// Badger starts a new value log each time it opens, and keeps every log open and mapped until
// half of it is garbage. A store that is opened often would in the end run out of descriptors.
// Collecting a log moves its live values to the newest, and so merges them.
func (d *Dir) MarkSmallLogs(fullSize int64) (marked bool, err error) {
	garbage, _ := d.readGarbage()
	var slots []byte
	small := 0
	for _, f := range d.Files(ValueLog) {
		count := garbage[f.Number]
		if info, err := os.Stat(f.Path); err == nil && info.Size() < smallLog {
			small++
			count = 2 * fullSize // Badger takes the log with the most garbage, and gives up if that one is mostly live
		}
		slots = binary.BigEndian.AppendUint64(slots, f.Number)
		slots = binary.BigEndian.AppendUint64(slots, uint64(count))
	}
	if small < MaxSmallLogs {
		return false, nil
	}
	file, err := os.OpenFile(filepath.Join(d.path, discardFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return false, err
	}
	_, err = file.Write(append(slots, make([]byte, discardFileSize)...))
	return true, errors.Join(err, file.Close())
}

// PrepareCollection bridges any damage in the value logs that Badger may collect at a discard ratio, and gives the
// most bytes that are live in one of them. It passes over the logs that are in bridged, and adds the others.
func (d *Dir) PrepareCollection(ratio float64, bridged map[uint64]bool) (live int64, err error) {
	garbage, _ := d.readGarbage() // it is out of order while Badger sorts it
	logs := d.Files(ValueLog)
	for _, f := range logs[:max(len(logs)-1, 0)] {
		if garbage[f.Number] <= 0 {
			continue
		}
		info, err := os.Stat(f.Path)
		if err != nil || float64(garbage[f.Number]) < ratio*float64(info.Size()) {
			continue
		}
		if !bridged[f.Number] {
			bridged[f.Number] = true
			if err := d.bridgeDamage(f.Number, info.Size()); err != nil {
				return 0, err
			}
			return d.PrepareCollection(ratio, bridged) // a compaction may have counted more meanwhile
		}
		live = max(live, info.Size()-garbage[f.Number])
	}
	return live, nil
}
