package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/sources/internal/archivereader"
)

// partitionCursor says how far a partition has been read: every file before this one, and its first records.
type partitionCursor struct {
	sortKey
	Extension string // tells apart files of one sort key
	Records   int64
	Done      bool `json:",omitempty"`
}

// reader goes through the files of one partition.
type reader struct {
	merger    *merger
	partition int32
	entries   []entry // from the open one on
	position  *partitionCursor
	decoder   archivereader.Decoder // nil between files
	decoded   int64                 // records of the open file
	outage    error                 // from the store, which a decoder would take for damage
	head      event.Event
}

func (m *merger) newReader(partition int32, entries []entry) *reader {
	r := &reader{merger: m, partition: partition, position: m.cursor.Marks[partition]}
	for i, e := range entries {
		tooOld := m.source.template.Timed && i+1 < len(entries) && entries[i+1].Second < m.source.since.UTC().Unix()
		order := r.compare(e)
		unread := order > 0 || order == 0 && !r.position.Done
		if unread && !tooOld {
			r.entries = append(r.entries, e)
			m.total += e.size
		}
	}
	return r
}

// compare tells whether e comes after the file of the position.
func (r *reader) compare(e entry) int {
	if r.position == nil {
		return 1
	}
	return cmp.Or(e.compare(r.position.sortKey), cmp.Compare(path.Ext(e.name), r.position.Extension))
}

// advance makes head the next event to publish, if there is one.
func (r *reader) advance(ctx context.Context) (more bool, err error) {
	for len(r.entries) > 0 {
		err := r.decode(ctx)
		bad, isBad := errors.AsType[archivereader.BadRecordError](err)
		switch name := r.entries[0].name; {
		case r.outage != nil:
			return false, r.outage
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is damage
			r.closeFile()
			r.position.Done, r.entries = true, r.entries[1:]
		case err != nil && !isBad:
			return false, fmt.Errorf("%s is damaged after %d records, or is not an archive file; "+
				"mend or remove it to go on: %w", name, r.decoded, err)
		case r.decoded <= r.position.Records:
		case isBad:
			r.merger.feed.Skip(fmt.Sprintf("%s:%d", name, r.decoded), bad)
			r.position.Records++
		case r.head.Arrived >= r.merger.source.until:
			return false, nil
		case r.head.Arrived < r.merger.source.since:
			r.position.Records++
		default:
			r.head.HasTime = r.head.HasTime || r.head.Arrived != 0
			return true, nil
		}
	}
	return false, nil
}

func (r *reader) decode(ctx context.Context) (err error) {
	defer archive.CatchPanic(&err)
	if r.decoder == nil {
		if err := r.openFile(ctx, r.entries[0]); err != nil {
			return err
		}
	}
	if r.head, err = r.decoder.Next(); err == nil || errors.As(err, new(archivereader.BadRecordError)) {
		r.decoded++
	}
	return err
}

func (r *reader) openFile(ctx context.Context, e entry) error {
	if r.compare(e) != 0 {
		r.position = &partitionCursor{sortKey: e.sortKey, Extension: path.Ext(e.name)}
		r.merger.cursor.Marks[r.partition] = r.position
	}
	r.decoded = 0
	if e.size == 0 {
		return io.EOF
	}
	format, _ := archive.FormatOf(e.name)
	opened, err := archivereader.Open(format, io.NewSectionReader(readerAt(func(p []byte, offset int64) (int, error) {
		if r.outage == nil && len(p) > 0 {
			r.outage = cmp.Or(ctx.Err(), r.merger.bucket.Read(ctx, e.name, p, offset))
		}
		if r.outage != nil {
			return 0, r.outage
		}
		r.merger.done += int64(len(p))
		return len(p), nil
	}), 0, e.size), r.merger.memory, r.merger.feed.MaxSize())
	if err != nil {
		return fmt.Errorf("opening it: %w", err)
	}
	r.decoder = opened
	return nil
}

func (r *reader) closeFile() {
	if r.decoder != nil {
		r.decoder.Close()
		r.decoder = nil
	}
}

type readerAt func(p []byte, offset int64) (int, error)

func (read readerAt) ReadAt(p []byte, offset int64) (int, error) { return read(p, offset) }
