package archivewriter

import (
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

func newLineEncoder(w io.Writer, memory int) Encoder {
	return &lineEncoder{w: w, block: min(memory, lineBlock), envelope: jsonline.Envelope{Archive: true}}
}

func (l *lineEncoder) Add(e *event.Event) (int, error) {
	before := len(l.lines)
	l.lines = l.envelope.Append(l.lines, e)
	size := len(l.lines) - before
	if len(l.lines) < l.block {
		return size, nil
	}
	return size, l.Finish()
}

func (l *lineEncoder) Finish() error {
	_, err := l.w.Write(l.lines)
	l.lines = l.lines[:0]
	return err
}
