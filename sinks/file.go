package sinks

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/durable"
)

type fileSettings struct {
	Path    flow.Path `key:"path" shape:"scalar" required:"true" doc:"The file to append to. Missing folders are made."`
	Columns []string  `key:"columns" doc:"For CSV: the fields to write, in order. When absent, those of the first row."`
}

func file() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "file",
		Doc: "Appends one body a line to a file, or one row to a `.csv` or `.tsv` file.\n\n" +
			"Without `columns`, a row with a field that the header lacks goes to `SINK.failed`. " +
			"Text that a spreadsheet would run as a formula gets an apostrophe in front.\n\n" +
			"Each event is written **exactly once**, also across a crash. What the file held before is kept.",
		Example: "file:\n  path: out/alerts.csv\n  columns: [at, truck, speed]",
	}, func(s fileSettings, c flow.Checker) flow.Sink {
		sink := fileSink{path: string(s.Path), columns: s.Columns}
		switch extension := strings.ToLower(filepath.Ext(sink.path)); extension {
		case ".csv":
			sink.delimiter = ','
		case ".tsv":
			sink.delimiter = '\t'
		case ".gz", ".zst":
			c.Errorf("path", "the file sink does not compress: take %q off the path", extension)
		default:
			if len(s.Columns) > 0 {
				c.Errorf("columns", `"columns" is for a .csv or .tsv path; to pick fields for other files, use a map step`)
			}
		}
		for i, name := range s.Columns {
			if slices.Index(s.Columns, name) < i {
				c.Errorf("columns", "the column %q is named twice", name)
			}
		}
		return sink
	})
}

type fileSink struct {
	path      string
	columns   []string
	delimiter byte // 0 for lines
}

// fileCursor says how long the file was at a commit, and how it ended.
type fileCursor struct {
	Size    int64
	Sum     uint32   // of the last sumSize bytes
	Columns []string `json:",omitempty"`
}

const sumSize = 4 << 10

func sumBefore(file *os.File, size int64) (uint32, error) {
	sum, start := crc32.NewIEEE(), max(0, size-sumSize)
	_, err := io.Copy(sum, io.NewSectionReader(file, start, size-start))
	return sum.Sum32(), err
}

func (s fileSink) Open(_ context.Context, outlet flow.Outlet) (flow.Writer, error) {
	rows := &table{delimiter: s.delimiter, chosen: s.columns}
	encode := appendLine
	if s.delimiter != 0 {
		encode = rows.appendRow
	}
	if info, err := os.Stat(s.path); err == nil && !info.Mode().IsRegular() {
		device, err := os.OpenFile(s.path, os.O_WRONLY, 0)
		if err != nil {
			return nil, err
		}
		return &streamWriter{out: device, outlet: outlet, encode: encode, close: device.Close}, nil
	}
	file, err := openDurably(s.path)
	if err != nil {
		return nil, err
	}
	w := &fileWriter{file: file, outlet: outlet, encode: encode, rows: rows, unsynced: true}
	if err := w.recover(); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	return w, nil
}

// openDurably opens path for appending, and sees to it that its name outlasts a power cut.
func openDurably(path string) (*os.File, error) {
	if err := durable.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	if err := durable.SyncFolder(filepath.Dir(path)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// fileWriter appends to a file exactly once.
//
// The file is synced before its size goes into the cursor. After a crash it may
// hold more than the cursor says, and the events behind that come again. But
// so it may after someone else has appended to it, and cutting it back would
// destroy their lines. So the excess stays, and each record that is found in
// it is not written again: see [leftover].
type fileWriter struct {
	file     *os.File
	outlet   flow.Outlet
	encode   encoder
	rows     *table
	size     int64     // the least that the file should hold
	leftover *leftover // nil once the file's end is ours to write at
	unsynced bool
	buffer   []byte
}

// NeedsSameOrder implements [flow.Repeater].
func (*fileWriter) NeedsSameOrder() {}

// recover compares the file with the cursor, to find what was written after the last commit.
func (w *fileWriter) recover() error {
	info, err := w.file.Stat()
	if err != nil {
		return err
	}
	w.size = info.Size()
	var cursor fileCursor
	ours := len(w.outlet.Cursor()) > 0 && json.Unmarshal(w.outlet.Cursor(), &cursor) == nil
	if ours {
		sum, err := sumBefore(w.file, cursor.Size)
		if err != nil {
			return err
		}
		ours = cursor.Size <= w.size && sum == cursor.Sum
		if !ours {
			w.outlet.Logger().Warn(w.file.Name() + " was removed, shortened or replaced; " +
				"new rows are appended, and earlier ones are not written again")
		}
	}
	if !ours {
		cursor = fileCursor{Size: w.size}
	}
	if w.size, err = trimZeros(w.file, cursor.Size, w.size); err != nil {
		return err
	}
	w.leftover = &leftover{file: w.file, at: cursor.Size, end: w.size}
	switch {
	case w.rows.delimiter == 0:
		return nil
	case cursor.Columns != nil:
		w.rows.setColumns(cursor.Columns)
	case cursor.Size > 0:
		if err := w.rows.readHeader(w.file); err != nil {
			return err
		}
	}
	if chosen := w.rows.chosen; len(chosen) > 0 && w.rows.columns != nil && !slices.Equal(chosen, w.rows.columns) {
		return fmt.Errorf("its columns are %q, not %q: move it away, or choose another path", w.rows.columns, chosen)
	}
	return nil
}

func (w *fileWriter) Write(_ context.Context, events []event.Event) error {
	if err := w.checkInPlace(); err != nil {
		return err
	}
	w.buffer, w.unsynced = w.buffer[:0], true
	for ; w.leftover != nil && len(events) > 0; events = events[1:] {
		w.buffer = encodeAll(w.buffer[:0], events[:1], w.encode, w.outlet)
		if len(w.buffer) == 0 {
			continue
		}
		var err error
		if w.buffer, err = w.leftover.missing(w.buffer); err != nil {
			return err
		}
		if len(w.buffer) > 0 {
			w.leftover = nil
		}
	}
	w.buffer = encodeAll(w.buffer, events, w.encode, w.outlet)
	if len(w.buffer) == 0 {
		return nil
	}
	_, err := w.file.Write(w.buffer)
	if err == nil {
		w.size, err = w.file.Seek(0, io.SeekCurrent)
	}
	return err
}

// checkInPlace fails if the file was rotated, so that the sink is opened anew.
func (w *fileWriter) checkInPlace() error {
	open, err := w.file.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(w.file.Name())
	changed := err == nil && (!os.SameFile(open, named) || open.Size() < w.size)
	if errors.Is(err, os.ErrNotExist) || changed {
		return fmt.Errorf("%s was moved, removed or shortened while it was being written", w.file.Name())
	}
	return err
}

func (w *fileWriter) Commit(context.Context) (_ []byte, err error) {
	if w.unsynced {
		if err := durable.Sync(w.file); err != nil {
			return nil, err
		}
		w.unsynced = false
	}
	cursor := fileCursor{Size: w.size, Columns: w.rows.columns}
	if w.leftover != nil {
		cursor.Size = w.leftover.at
	}
	if cursor.Sum, err = sumBefore(w.file, cursor.Size); err != nil {
		return nil, err
	}
	return json.Marshal(cursor)
}

func (w *fileWriter) Close() error { return w.file.Close() }
