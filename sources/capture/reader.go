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

// mark says how far a partition has been read: every file before this one, and its first records.
type mark struct {
	rank
	Extension string // tells apart files of one rank
	Records   int64
	Done      bool `json:",omitempty"`
}

// reader goes through the files of one partition.
type reader struct {
	*merger
	partition int32
	entries   []entry // from the open one on
	mark      *mark
	decoder   archivereader.Decoder // nil between files
	decoded   int64                 // records of the open file
	outage    error                 // from the store, which a decoder would take for damage
	head      event.Event
}

func (m *merger) newReader(partition int32, entries []entry) *reader {
	r := &reader{merger: m, partition: partition, mark: m.Marks[partition]}
	for i, e := range entries {
		tooOld := m.template.Timed && i+1 < len(entries) && entries[i+1].Second < m.since.UTC().Unix()
		order := r.compare(e)
		unread := order > 0 || order == 0 && !r.mark.Done
		if unread && !tooOld {
			r.entries = append(r.entries, e)
			m.total += e.size
		}
	}
	return r
}

// compare tells whether e comes after the marked file.
func (r *reader) compare(e entry) int {
	if r.mark == nil {
		return 1
	}
	return cmp.Or(e.compare(r.mark.rank), cmp.Compare(path.Ext(e.name), r.mark.Extension))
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
			r.mark.Done, r.entries = true, r.entries[1:]
		case err != nil && !isBad:
			return false, fmt.Errorf("%s is damaged after %d records, or is not an archive file; mend or remove it to go on: %w", name, r.decoded, err)
		case r.decoded <= r.mark.Records:
		case isBad:
			r.feed.Skip(fmt.Sprintf("%s:%d", name, r.decoded), bad)
			r.mark.Records++
		case r.head.Arrived >= r.until:
			return false, nil
		case r.head.Arrived < r.since:
			r.mark.Records++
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
		r.mark = &mark{rank: e.rank, Extension: path.Ext(e.name)}
		r.Marks[r.partition] = r.mark
	}
	r.decoded = 0
	if e.size == 0 {
		return io.EOF
	}
	format, _ := archive.FormatOf(e.name)
	opened, err := archivereader.Open(format, io.NewSectionReader(readerAt(func(p []byte, offset int64) (int, error) {
		if r.outage == nil && len(p) > 0 {
			r.outage = cmp.Or(ctx.Err(), r.bucket.Read(ctx, e.name, p, offset))
		}
		if r.outage != nil {
			return 0, r.outage
		}
		r.done += int64(len(p))
		return len(p), nil
	}), 0, e.size), r.memory, r.feed.MaxSize())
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
