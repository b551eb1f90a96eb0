package records

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

const (
	blockSize = 256 << 10 // of one read and one commit; it stays in a core's own cache
	tailSize  = 1 << 10
)

// position is a point between two records of a text, with all that is needed
// to go on from there. It counts the text after decompression and decoding.
type position struct {
	Offset   int64
	Sum      uint32     // CRC-32C of all the text before Offset
	Lines    int64      // line breaks before Offset
	Skipping bool       `json:",omitempty"` // inside a record that is too long
	Values   bool       `json:",omitempty"` // JSON Lines by name, but it began with an array
	Table    *table     `json:",omitempty"`
	Former   *table     `json:",omitempty"` // of the followed file that had its name, until it has a Table
	Array    arrayState `json:",omitzero"`

	tail []byte // the last text before Offset, if this process has seen it
}

// Write moves p past text.
func (p *position) Write(text []byte) (int, error) {
	p.Offset += int64(len(text))
	p.Sum = crc32.Update(p.Sum, crc32.MakeTable(crc32.Castagnoli), text)
	p.tail = append(p.tail, text[max(0, len(text)-tailSize):]...)
	p.tail = p.tail[max(0, len(p.tail)-tailSize):]
	return len(text), nil
}

// batch gathers events for the next commit.
type batch struct {
	feed    flow.Feed
	cursor  func() ([]byte, error)
	maxSize int
	size    int
	target  int
	space   []byte // unused room for bodies that are not slices of the input
}

func newBatch(feed flow.Feed, cursor func() ([]byte, error)) *batch {
	return &batch{feed: feed, cursor: cursor, maxSize: feed.MaxSize(), target: blockSize}
}

func (b *batch) full() bool { return b.size >= b.target }

// keep copies body to memory that is never written again.
func (b *batch) keep(body []byte) []byte {
	if len(body) > len(b.space) {
		b.space = make([]byte, max(len(body), blockSize/4))
	}
	kept := b.space[:copy(b.space, body)]
	b.space = b.space[len(body):]
	return kept
}

// commitError is a failure to store, as opposed to a fault in the input.
type commitError struct{ error }

func (e commitError) Unwrap() error { return e.error }

func (b *batch) commit() error {
	cursor, err := b.cursor()
	if err == nil {
		err = b.feed.Commit(cursor)
	}
	if err != nil {
		return commitError{err}
	}
	// A cursor over very many files must not cost more than the events beside it.
	b.size, b.target = 0, max(blockSize, 16*len(cursor))
	return nil
}

// ending says what follows the text that a decoder is given.
type ending uint8

const (
	moreToCome ending = iota
	pausedHere        // nothing for now, but the last record may be half-written
	endsHere
)

// A decoder publishes the whole records at the start of text, until the batch
// is full, and returns how many bytes it is done with. It must get past any
// record, however long, once it has been shown [textReader.recordLimit] bytes.
type decoder func(text []byte, end ending) (used int, err error)

// errPaused is how a reader says that it has nothing more for now.
var errPaused = errors.New("paused")

// textReader decodes the text of one file or pipe into a batch.
type textReader struct {
	*position
	name     string
	format   format
	options  Options
	out      *batch
	growing  bool                 // the end of the text may not be the end of a record
	sizeHint int64                // bytes left, if known, to spare small reads a whole block
	warned   map[string]bool      // what has been said once
	folders  []folderField        // what the names of its folders add to each row
	shared   func() inferredTypes // the CSV types of the files beside it; nil if there are none
	onRead   func() error         // called when all that was read has been decoded

	// Scratch space.
	compact bytes.Buffer
	widened []byte
	lines   []lineSpan
}

func (r *textReader) decoder() decoder {
	switch r.format {
	case formatJSON:
		return r.decodeValues
	case formatJSONLines:
		return r.decodeJSONLines
	case formatCSV, formatTSV:
		return (&csvDecoder{in: r}).decode
	}
	return r.decodeLines
}

// run decodes text to its end.
func (r *textReader) run(ctx context.Context, text io.Reader) error {
	return r.feed(ctx, text, r.decoder())
}

// feed hands text to decode in blocks. They are never reused, since events point into them.
func (r *textReader) feed(ctx context.Context, text io.Reader, decode decoder) error {
	var block []byte
	if r.sizeHint > 0 {
		block = make([]byte, 0, min(r.sizeHint+1, blockSize))
	}
	for ctx.Err() == nil {
		if len(block) == cap(block) {
			block = append(make([]byte, 0, max(blockSize, 2*len(block))), block...)
		}
		n, readErr := text.Read(block[len(block):cap(block)])
		block = block[:len(block)+n]
		end := moreToCome
		switch {
		case readErr == io.EOF && !r.growing:
			end = endsHere
		case readErr == io.EOF || errors.Is(readErr, errPaused):
			end = pausedHere
		}
		var err error
		if block, err = r.drain(decode, block, end); err != nil {
			return err
		}
		if err := r.onRead(); err != nil || readErr == io.EOF {
			return err
		}
		if readErr != nil && end != pausedHere {
			return fmt.Errorf("%s: %w", r.name, readErr)
		}
	}
	return ctx.Err()
}

func (r *textReader) drain(decode decoder, text []byte, end ending) (rest []byte, err error) {
	for {
		used, err := decode(text, end)
		_, _ = r.Write(text[:used])
		text = text[used:]
		if err != nil || !r.out.full() {
			return text, err
		}
		if err := r.out.commit(); err != nil {
			return nil, err
		}
	}
}

// recordLimit is the most text that is held for one record,
// which may shrink on its way to an event.
func (r *textReader) recordLimit() int { return 4 * max(r.out.maxSize, 1<<20) }

const byteOrderMark = "\uFEFF"

// padding measures what is no part of the record that text starts with: the
// zeros that a file has where it was truncated under its writer, and the
// byte-order mark of a file that was joined on.
func padding(text []byte) int {
	if len(text) == 0 || text[0] != 0 && text[0] != byteOrderMark[0] {
		return 0
	}
	return len(text) - len(bytes.TrimLeft(text, "\x00"+byteOrderMark))
}

// awaitsText reports whether to leave a gap unread that reaches to the end of
// the text. Some writers lay out zeros first, and fill them in later.
func (r *textReader) awaitsText(gap int, text []byte) bool {
	return gap == len(text) && gap <= r.recordLimit()
}

func (r *textReader) place() string { return fmt.Sprintf("%s:%d", r.name, r.Lines+1) }

func (r *textReader) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", r.place(), fmt.Sprintf(format, args...))
}

func (r *textReader) publish(body []byte) {
	if r.folders != nil {
		body = r.withFolders(body)
	}
	if len(body) > r.out.maxSize {
		r.skipTooLong()
		return
	}
	r.out.feed.Add(event.Event{Body: body[:len(body):len(body)]})
	r.out.size += len(body) + 1
}

func (r *textReader) skipTooLong() {
	r.out.feed.Skip(r.place(), fmt.Errorf("it is longer than the topic's max_size of %d bytes", r.out.maxSize))
}

func (r *textReader) warnOnce(subject, format string, args ...any) {
	if !r.warned[subject] {
		r.warned[subject] = true
		r.out.feed.Logger().Warn(r.place() + ": " + fmt.Sprintf(format, args...))
	}
}
