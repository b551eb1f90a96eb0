package capture

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/jsonline"
)

// lineBlock is one write. It stays in a core's own cache.
const lineBlock = 128 << 10

type lineEncoder struct {
	w        io.Writer
	block    int
	lines    []byte
	envelope jsonline.Envelope
}

func newLineEncoder(w io.Writer, memory int) (encoder, error) {
	return &lineEncoder{w: w, block: min(memory, lineBlock), envelope: jsonline.Envelope{Archive: true}}, nil
}

func (l *lineEncoder) add(e *event.Event) (int, error) {
	before := len(l.lines)
	l.lines = l.envelope.Append(l.lines, e)
	size := len(l.lines) - before
	if len(l.lines) < l.block {
		return size, nil
	}
	return size, l.finish()
}

func (l *lineEncoder) finish() error {
	_, err := l.w.Write(l.lines)
	l.lines = l.lines[:0]
	return err
}

type lineDecoder struct{ lines *bufio.Scanner }

func newLineDecoder(file *io.SectionReader, memory, maxSize int) (decoder, error) {
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, min(int64(memory), file.Size()+1)), maxRecord(maxSize))
	return lineDecoder{lines}, nil
}

func (d lineDecoder) next() (event.Event, error) {
	for d.lines.Scan() && d.lines.Err() == nil { // a failed read leaves half a line
		if line := bytes.TrimSpace(bytes.TrimPrefix(d.lines.Bytes(), []byte("\uFEFF"))); len(line) > 0 {
			e, err := jsonline.ParseEnvelope(line)
			if err != nil {
				return e, badRecord{err}
			}
			e.Arrived = cmp.Or(e.Arrived, e.Time)
			return e, nil
		}
	}
	if err := d.lines.Err(); err != nil {
		return event.Event{}, fmt.Errorf("reading a line: %w", err)
	}
	return event.Event{}, io.EOF
}

func (lineDecoder) Close() error { return nil }
