package state

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/weir/weir/internal/log"
)

const (
	maxBlobSize = 1 << 20
	// aheadSize is how much a Save gathers before it writes ahead of the engine's commit.
	aheadSize    = 2 << 20
	checksumSize = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// extent locates a record: checksummed bytes in one blob or, when they are too
// many for one, in several with consecutive numbers.
type extent struct {
	first uint64
	size  uint64 // without the checksum
}

// end is the number after that of the record's last blob.
func (e extent) end() uint64 {
	return e.first + (e.size+checksumSize+maxBlobSize-1)/maxBlobSize
}

// checksum starts from the blob's number, so that a record in the wrong place fails it too.
func checksum(number uint64, data []byte) uint32 {
	return crc32.Update(uint32(number), castagnoli, data)
}

// blobs reads and writes the records of one space.
type blobs struct {
	log   log.Log
	space string
	next  uint64 // the number of the next blob
	// listed says that next is beyond all blobs in the space, also those that a
	// crash left behind and those of a manifest that this store is to replace.
	listed bool

	lease log.Lease
	// staged are the newest blobs, with consecutive numbers. They ride in the
	// engine's commit, so the log may not have them before the next Save.
	staged      []log.Blob
	stagedBytes int
	ahead       log.Pending // the write-ahead commit under way, if any
	aheadFrom   uint64      // the first blob in it
	garbage     []log.BlobID
}

// begin starts a Save.
func (b *blobs) begin(lease log.Lease) {
	b.lease, b.staged, b.stagedBytes = lease, nil, 0
}

// finish hands what has not been written ahead to the engine's commit.
func (b *blobs) finish(commit *log.Commit) {
	commit.Put = append(commit.Put, b.staged...)
	commit.Drop = append(commit.Drop, b.garbage...)
	b.garbage = nil
}

// write stores a copy of data, and returns that copy.
func (b *blobs) write(data []byte) (extent, []byte, error) {
	if err := b.skipStored(); err != nil {
		return extent{}, nil, err
	}
	at := extent{first: b.next, size: uint64(len(data))}
	record := append(make([]byte, 0, len(data)+checksumSize), data...)
	record = binary.LittleEndian.AppendUint32(record, checksum(at.first, data))
	for piece := range slices.Chunk(record, maxBlobSize) {
		if b.stagedBytes+len(piece) > aheadSize {
			if err := b.writeAhead(); err != nil {
				return extent{}, nil, err
			}
		}
		b.staged = append(b.staged, log.Blob{ID: b.id(b.next), Data: piece})
		b.stagedBytes += len(piece)
		b.next++
	}
	return at, record[:len(data)], nil
}

func (b *blobs) skipStored() error {
	if b.listed {
		return nil
	}
	ids, err := b.log.Blobs()
	if err != nil {
		return fmt.Errorf("listing blobs: %w", err)
	}
	for _, id := range ids {
		if id.Space == b.space {
			b.next = max(b.next, id.Number+1)
		}
	}
	b.listed = true
	return nil
}

// writeAhead commits the staged blobs. With one commit under way at a time,
// merging overlaps the disk and memory stays bounded.
func (b *blobs) writeAhead() error {
	if err := b.settle(); err != nil {
		return err
	}
	b.ahead = b.log.Commit(log.Commit{Lease: b.lease, Put: b.staged})
	b.aheadFrom = b.staged[0].ID.Number
	b.staged, b.stagedBytes = nil, 0
	return nil
}

// settle waits until all that was written ahead can be read.
func (b *blobs) settle() error {
	if b.ahead == nil {
		return nil
	}
	if _, err := b.ahead.Wait(); err != nil {
		return fmt.Errorf("writing ahead: %w", err)
	}
	b.ahead = nil
	return nil
}

// read returns a record, which nobody may change.
func (b *blobs) read(at extent) ([]byte, error) {
	var record []byte
	for number := at.first; number < at.end(); number++ {
		piece, err := b.readBlob(number)
		if err != nil {
			return nil, fmt.Errorf("reading blob %d: %w", number, err)
		}
		if record == nil {
			record = slices.Clip(piece)
		} else {
			record = append(record, piece...)
		}
	}
	size := len(record) - checksumSize
	if size < 0 || uint64(size) != at.size ||
		binary.LittleEndian.Uint32(record[size:]) != checksum(at.first, record[:size]) {
		return nil, fmt.Errorf("blob %d fails its checksum: %w", at.first, log.ErrCorrupt)
	}
	return record[:size], nil
}

func (b *blobs) readBlob(number uint64) ([]byte, error) {
	if len(b.staged) > 0 {
		if i := number - b.staged[0].ID.Number; i < uint64(len(b.staged)) {
			return b.staged[i].Data, nil
		}
	}
	if number >= b.aheadFrom {
		if err := b.settle(); err != nil {
			return nil, err
		}
	}
	return b.log.Blob(b.id(number))
}

// drop has the commit of the current or next Save remove the blobs of runs.
func (b *blobs) drop(runs ...*run) {
	for _, r := range runs {
		for number := r.first; number < r.last.end(); number++ {
			b.garbage = append(b.garbage, b.id(number))
		}
	}
}

func (b *blobs) id(number uint64) log.BlobID { return log.BlobID{Space: b.space, Number: number} }
