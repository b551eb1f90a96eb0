package badgerdir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/dgraph-io/badger/v4/y"
)

// Badger's marks on an entry.
const (
	bitDelete  = 1 << 0
	bitPointer = 1 << 1 // the value is in the value log
	bitTxn     = 1 << 6
	bitTxnEnd  = 1 << 7
)

const (
	// logHeaderSize counts the id of an encryption key, which is 0, and a random number that is not used.
	logHeaderSize, logKeyIDSize = 20, 8
	// maxEntryHeader is two bytes of marks, two lengths and an expiry, which is 0.
	maxEntryHeader = 2 + 2*binary.MaxVarintLen32 + 1
	versionSize    = 8
	maxKeySize     = 1 << 16
	logWindow      = 256 << 10
)

// change is one version of a key, as Badger's files have it. The key ends with the version.
type change struct {
	key   []byte
	value y.ValueStruct
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// logFile reads a value log or a write-ahead log, which have the same form.
// Badger takes the first damaged entry for the end of the file. This finds what follows.
type logFile struct {
	file *os.File
	size int64
	err  error // the first read that failed

	window   []byte
	windowAt int64
}

func openLog(path string, flag int) (*logFile, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &logFile{file: file, size: size}, nil
}

func (f *logFile) close() error { return errors.Join(f.err, f.file.Close()) }

// bytes gives n bytes, or fewer at the end. They are valid until the next call.
func (f *logFile) bytes(at, n int64) []byte {
	n = min(n, f.size-at)
	if n <= 0 {
		return nil
	}
	if at < f.windowAt || at+n > f.windowAt+int64(len(f.window)) {
		if int64(cap(f.window)) < n {
			f.window = make([]byte, max(n, logWindow))
		}
		got, err := f.file.ReadAt(f.window[:max(n, logWindow)], at)
		f.window, f.windowAt = f.window[:got], at
		if int64(got) < n {
			f.size = at + int64(got)
			if !errors.Is(err, io.EOF) {
				f.err = err
			}
			return f.window
		}
	}
	return f.window[at-f.windowAt:][:n]
}

// entry gives the entry that starts at a place, and its size. That is 0 if no whole one does.
func (f *logFile) entry(at int64) (c change, size int64) {
	header := f.bytes(at, maxEntryHeader)
	if len(header) < maxEntryHeader {
		return c, 0
	}
	keySize, n := binary.Uvarint(header[2:][:binary.MaxVarintLen32])
	if n <= 0 || keySize <= versionSize || keySize > maxKeySize {
		return c, 0
	}
	valueSize, m := binary.Uvarint(header[2+n:][:binary.MaxVarintLen32])
	if m <= 0 || header[2+n+m] != 0 {
		return c, 0
	}
	keyAt := int64(2 + n + m + 1)
	valueAt := keyAt + int64(keySize)
	sumAt := valueAt + int64(valueSize)
	if at+sumAt+crc32.Size > f.size {
		return c, 0
	}
	// A version is stored inverted, so it starts with ones. Testing that first spares a search most checksums.
	start := f.bytes(at, valueAt)
	if int64(len(start)) < valueAt || binary.BigEndian.Uint16(start[valueAt-versionSize:]) != 0xffff {
		return c, 0
	}
	size = sumAt + crc32.Size
	whole := f.bytes(at, size)
	if int64(len(whole)) < size || binary.BigEndian.Uint32(whole[sumAt:]) != crc32.Checksum(whole[:sumAt], castagnoli) {
		return c, 0
	}
	value := y.ValueStruct{Meta: whole[0], UserMeta: whole[1], Value: whole[valueAt:sumAt]}
	return change{whole[keyAt:valueAt], value}, size
}

// minDamage is what a bridge needs, and far less than any entry of a value log.
const minDamage = maxEntryHeader + versionSize + 1 + crc32.Size

// walk visits the whole entries that start below end, and each stretch of damage that one of them follows.
func (f *logFile) walk(end int64, whole func(change), damaged func(from, to int64)) {
	var zeros [4096]byte
	for at, next := int64(logHeaderSize), int64(logHeaderSize); at < min(end, f.size); {
		c, size := f.entry(at)
		switch {
		case size > 0:
			if at > next {
				damaged(next, at)
			}
			whole(c)
			at += size
			next = at
		case bytes.Equal(f.bytes(at, int64(len(zeros))), zeros[:]): // the unwritten part of the file
			at += int64(len(zeros)) - 2 // an entry's marks may be zeros
		default:
			at++
		}
	}
}

// bridge makes a stretch of damage look like a deletion, which Badger passes
// over in a value log. Whoever asks for a value that was there still gets none.
func (f *logFile) bridge(from, to int64) error {
	const keySize = versionSize + 1
	const headerSize = 2 + 1 + binary.MaxVarintLen32 + 1
	if to-from < minDamage {
		return nil // what passed for an entry lies within one
	}
	start := append(make([]byte, 0, headerSize+keySize), bitDelete, 0, keySize)
	valueSize := to - from - headerSize - keySize - crc32.Size
	for range binary.MaxVarintLen32 { // a varint of fixed length
		start = append(start, byte(valueSize)|0x80)
		valueSize >>= 7
	}
	start[len(start)-1] &^= 0x80
	start = append(append(start, 0), y.KeyWithTs([]byte{0}, 0)...)
	if _, err := f.file.WriteAt(start, from); err != nil {
		return err
	}
	sum := crc32.New(castagnoli)
	if _, err := io.Copy(sum, io.NewSectionReader(f.file, from, to-from-crc32.Size)); err != nil {
		return err
	}
	_, err := f.file.WriteAt(sum.Sum(nil), to-crc32.Size)
	return errors.Join(err, f.file.Sync())
}

// pointer is the place of an entry in the value log.
type pointer struct{ file, size, offset uint32 }

func (p pointer) isAfter(other pointer) bool {
	if p.file != other.file {
		return p.file > other.file
	}
	return p.offset > other.offset
}

func (c change) pointer() (p pointer, has bool) {
	encoded, native := c.value.Value, binary.NativeEndian
	if c.value.Meta&bitPointer == 0 || len(encoded) != 12 {
		return p, false
	}
	return pointer{native.Uint32(encoded), native.Uint32(encoded[4:]), native.Uint32(encoded[8:])}, true
}
