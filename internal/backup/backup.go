// Package backup is the file that weir backup writes: a line that names the
// format, and then frames. docs/guides/backup.md draws them.
package backup

import (
	"hash/crc32"
	"time"
)

const (
	version = 1
	// magic starts the first line, which goes on with the version.
	magic = "weir backup "

	headSize = 1 + 4 // a frame's kind, and the size of its content
	// maxContent is above the store's largest key and value together.
	maxContent = 65 << 20
	bufferSize = 256 << 10
)

// Kind says what a frame holds.
type Kind byte

// A backup is a start, each namespace followed by its records and batches, and an end.
const (
	// Namespace has a name as its key.
	Namespace Kind = 'N'
	// Record and Batch have a key within the namespace before them, and its value.
	Record Kind = 'R'
	Batch  Kind = 'B'

	start   Kind = 'S'
	end     Kind = 'E'
	failure Kind = 'F' // stands in place of the end, and says why
)

// Entry is a frame between the start and the end.
type Entry struct {
	Kind       Kind
	Key, Value []byte
}

// Header is what a backup says of itself.
type Header struct {
	// StoreFormat is that of the keys and values.
	StoreFormat int       `json:"store_format"`
	Taken       time.Time `json:"taken"`
}

// Summary describes as much of a backup as has been written or read.
type Summary struct {
	Header
	Namespaces []string
	Size       int64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// runningSum covers all bytes so far but the sums themselves. A frame that is
// left out, repeated or moved therefore fails like one that is damaged.
type runningSum uint32

func (s *runningSum) add(b []byte) { *s = runningSum(crc32.Update(uint32(*s), castagnoli, b)) }
