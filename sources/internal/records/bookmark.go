package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/segmentio/encoding/json"
)

// settleTime is how old a change must be before a later one is sure to give
// the file another time.
const settleTime = 50 * time.Millisecond

// stamp tells cheaply that a file has not changed.
type stamp struct {
	Inode    uint64
	Size     int64
	Modified int64 // 0 if too recent to rely on
}

func stampOf(info fs.FileInfo) stamp {
	s := stamp{Inode: inode(info), Size: info.Size()}
	if time.Since(info.ModTime()).Abs() > settleTime {
		s.Modified = info.ModTime().UnixNano()
	}
	return s
}

// bookmark says how far one file has been read.
//
// A bookmark belongs to content, not to a name: a file is the bookmarked one if its text
// starts with what has been read, as the position's checksum tells. That holds
// through a rename, a copy or compression, and fails for a file that was
// truncated or replaced. Two shortcuts spare reading it all again: an unchanged
// stamp, and, for a file that this process has already checked, an unchanged tail.
//
// Content alone does not make a file of another name the bookmarked one, as two days'
// files may begin alike. It must also be the same file, or be named as its copy.
type bookmark struct {
	position
	Name    string // relative to the pattern's folder, unless it was found beside a link's target elsewhere
	Target  string `json:",omitempty"` // what Name was a symbolic link to, named likewise
	Born    int64  `json:",omitempty"` // when the file was made, if that is known
	Format  format
	Stamp   stamp // of the file when it last matched
	Done    bool  `json:",omitempty"` // nothing is left to read while Stamp holds
	Waiting bool  `json:",omitempty"` // Done, but for a last record that may be half-written
	Rotated bool  `json:",omitempty"` // it was renamed, and is read even outside the pattern

	held       *os.File // kept open while following, in case the file is removed
	failed     bool     // reading it failed while Stamp held
	identified bool     // this process has looked up Target and Born
	warned     map[string]bool
}

func (m *bookmark) unchanged(info fs.FileInfo) bool {
	return m.Stamp.Modified != 0 && m.Stamp == stampOf(info)
}

var errOtherFile = errors.New("not the file that was read before")

// resume gives the text of file from the bookmark on, or [errOtherFile].
func (m *bookmark) resume(file *os.File, name string) (*fileText, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	now := stampOf(info)
	if m.Offset == 0 && m.Stamp.Inode != now.Inode {
		return nil, errOtherFile // there is no content to go by
	}
	text, err := openText(file, name, m.Format, info.Size())
	if err == nil {
		if err = m.seek(text, info); err != nil {
			text.close()
		}
	}
	if err != nil {
		return nil, err
	}
	if !m.unchanged(info) {
		m.Stamp = now
		m.Done = false
		m.failed = false
	}
	return text, nil
}

func (m *bookmark) seek(text *fileText, info fs.FileInfo) error {
	if text.decoded == nil {
		if text.raw.Size() < m.Offset {
			return errOtherFile
		}
		appended := m.Stamp.Inode == inode(info) && (m.Stamp.Size < info.Size() || m.Stamp.Modified == 0)
		if m.unchanged(info) || appended && m.tail != nil {
			tail := make([]byte, len(m.tail))
			_, _ = text.raw.Seek(m.Offset-int64(len(tail)), io.SeekStart)
			if _, err := io.ReadFull(text, tail); err != nil || !bytes.Equal(tail, m.tail) {
				return errOtherFile
			}
			return nil
		}
	}
	var seen position
	_, err := io.CopyN(&seen, text, m.Offset)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case seen.Offset != m.Offset || seen.Sum != m.Sum:
		return errOtherFile
	}
	m.tail = seen.tail
	return nil
}

// warnings holds the warnings that have been given about the file.
func (m *bookmark) warnings() map[string]bool {
	if m.warned == nil {
		m.warned = map[string]bool{}
	}
	return m.warned
}

func (m *bookmark) release() {
	if m.held != nil {
		m.held.Close()
		m.held = nil
	}
}

// cursorVersion is the first byte of a cursor. The bookmarks follow as JSON,
// compressed because the files of a glob mostly have the same columns.
const cursorVersion = 1

func encodeBookmarks(bookmarks []*bookmark) ([]byte, error) {
	text, err := json.Marshal(bookmarks)
	return append([]byte{cursorVersion}, s2.Encode(nil, text)...), err
}

func decodeBookmarks(cursor []byte) (bookmarks []*bookmark, err error) {
	if len(cursor) == 0 {
		return nil, nil
	}
	if cursor[0] != cursorVersion {
		return nil, errors.New("the stored position is from another kind of source, or a newer Weir: " +
			"give this source a new name")
	}
	text, err := s2.Decode(nil, cursor[1:])
	if err == nil {
		err = json.Unmarshal(text, &bookmarks)
	}
	if err != nil {
		return nil, fmt.Errorf("the stored position cannot be read: %w", err)
	}
	return bookmarks, nil
}
