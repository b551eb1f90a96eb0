package backup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/segmentio/encoding/json"
)

// ErrNotBackup means that the input does not begin as a backup does.
var ErrNotBackup = errors.New("it is not a Weir backup")

// Reader checks a backup as it goes. Only one that has been read to its end is known to be whole.
type Reader struct {
	// Summary has the header from the start.
	Summary Summary

	in      *bufio.Reader
	sum     runningSum
	frameAt int64
	buffer  []byte
}

// Begins reports whether the input starts as a backup of any version does, or is empty.
func Begins(in io.Reader) bool {
	first, err := io.ReadAll(io.LimitReader(in, int64(len(magic))))
	return err == nil && bytes.HasPrefix([]byte(magic), first)
}

// NewReader reads the header.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(in, bufferSize)}
	if err := r.readVersion(); err != nil {
		return nil, err
	}
	first, err := r.frame()
	if err != nil {
		return nil, err
	}
	if first.Kind != start || json.Unmarshal(first.Value, &r.Summary.Header) != nil {
		return nil, r.damaged("it has no header")
	}
	return r, nil
}

func (r *Reader) readVersion() error {
	line, err := r.in.ReadSlice('\n')
	r.Summary.Size = int64(len(line))
	r.sum.add(line)
	if !Begins(bytes.NewReader(line)) {
		return ErrNotBackup
	} else if err != nil {
		return r.unreadable(err)
	}
	var found int
	if _, err := fmt.Sscanf(string(line), magic+"%d\n", &found); err != nil {
		return ErrNotBackup
	}
	if found > version {
		return fmt.Errorf("the backup has version %d, and this Weir reads version %d at most; use a newer Weir", found, version)
	}
	return nil
}

// Each hands over the entries, whose bytes last only for the call. It gives nil only for a backup that is whole.
func (r *Reader) Each(take func(Entry) error) error {
	for {
		e, err := r.frame()
		switch {
		case err != nil:
			return err
		case e.Kind == end:
			return r.mustEnd()
		case e.Kind == failure:
			return fmt.Errorf("the backup failed at byte %d while it was taken: %s", r.frameAt, e.Value)
		case e.Kind == Namespace:
			r.Summary.Namespaces = append(r.Summary.Namespaces, string(e.Key))
		case !e.isData() || len(r.Summary.Namespaces) == 0:
			return r.damaged(fmt.Sprintf("a frame of kind %q has no place there", e.Kind))
		}
		if err := take(e); err != nil {
			return err
		}
	}
}

func (e Entry) isData() bool { return (e.Kind == Record || e.Kind == Batch) && len(e.Key) > 0 }

// Check reads a backup to its end, and gives no error only if it is whole.
func Check(in io.Reader) (Summary, error) {
	r, err := NewReader(in)
	if err != nil {
		return Summary{}, err
	}
	err = r.Each(func(Entry) error { return nil })
	return r.Summary, err
}

func (r *Reader) mustEnd() error {
	r.frameAt = r.Summary.Size
	switch _, err := r.in.ReadByte(); {
	case err == nil:
		return r.damaged("more follows its end")
	case !errors.Is(err, io.EOF):
		return r.unreadable(err)
	}
	return nil
}

func (r *Reader) frame() (Entry, error) {
	r.frameAt = r.Summary.Size
	head, err := r.checked(headSize)
	if err != nil {
		return Entry{}, err
	}
	kind, size := Kind(head[0]), binary.BigEndian.Uint32(head[1:])
	if size < 2 || size > maxContent {
		return Entry{}, r.damaged("a frame's size is impossible")
	}
	content, err := r.checked(int(size))
	if err != nil {
		return Entry{}, err
	}
	keyEnd := 2 + int(binary.BigEndian.Uint16(content))
	if keyEnd > len(content) {
		return Entry{}, r.damaged("a key is longer than its frame")
	}
	return Entry{kind, content[2:keyEnd], content[keyEnd:]}, nil
}

// checked reads bytes and the sum that follows them.
func (r *Reader) checked(size int) ([]byte, error) {
	r.buffer = slices.Grow(r.buffer[:0], size+crc32.Size)[:size+crc32.Size]
	n, err := io.ReadFull(r.in, r.buffer)
	r.Summary.Size += int64(n)
	if err != nil {
		return nil, r.unreadable(err)
	}
	r.sum.add(r.buffer[:size])
	if uint32(r.sum) != binary.BigEndian.Uint32(r.buffer[size:]) {
		return nil, fmt.Errorf("the backup is damaged: bytes %d to %d%s fail their checksum",
			r.frameAt, r.Summary.Size-1, r.within())
	}
	return r.buffer[:size], nil
}

func (r *Reader) damaged(cause string) error {
	return fmt.Errorf("the backup is damaged at byte %d: %s", r.frameAt, cause)
}

func (r *Reader) unreadable(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the backup is cut short after %d bytes%s", r.Summary.Size, r.within())
	}
	return fmt.Errorf("after %d bytes of the backup: %w", r.Summary.Size, err)
}

func (r *Reader) within() string {
	if names := r.Summary.Namespaces; len(names) > 0 {
		return fmt.Sprintf(" (in the namespace %q)", names[len(names)-1])
	}
	return ""
}
