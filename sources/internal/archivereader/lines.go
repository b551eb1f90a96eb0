package archivereader

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/jsonline"
)

type lineDecoder struct{ lines *bufio.Scanner }

func newLineDecoder(file *io.SectionReader, memory, maxSize int) Decoder {
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, min(int64(memory), file.Size()+1)), maxRecord(maxSize))
	return lineDecoder{lines}
}

func (d lineDecoder) Next() (event.Event, error) {
	for d.lines.Scan() && d.lines.Err() == nil { // a failed read leaves half a line
		if line := bytes.TrimSpace(bytes.TrimPrefix(d.lines.Bytes(), []byte("\uFEFF"))); len(line) > 0 {
			e, err := jsonline.ParseEnvelope(line)
			if err != nil {
				return e, BadRecordError{err}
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
