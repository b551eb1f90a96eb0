package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/segmentio/encoding/json"
)

// Write writes a backup of the entries that fill adds. If fill fails, the
// backup ends with the cause, and no reader takes it for whole.
func Write(to io.Writer, header Header, fill func(add func(Entry) error) error) (Summary, error) {
	described, err := json.Marshal(header)
	if err != nil {
		return Summary{}, err
	}
	w := &writer{out: bufio.NewWriterSize(to, bufferSize), summary: Summary{Header: header}}
	w.write(fmt.Appendf(nil, "%s%d\n", magic, version))
	if err = w.add(Entry{Kind: start, Value: described}); err == nil {
		err = fill(w.add)
	}
	last := Entry{Kind: end}
	if err != nil {
		last = Entry{Kind: failure, Value: []byte(err.Error())}
	}
	if w.err == nil {
		err = errors.Join(err, w.add(last), w.out.Flush())
	}
	return w.summary, err
}

type writer struct {
	out     *bufio.Writer
	sum     runningSum
	summary Summary
	scratch [headSize]byte
	err     error
}

func (w *writer) add(e Entry) error {
	if e.Kind == Namespace {
		w.summary.Namespaces = append(w.summary.Namespaces, string(e.Key))
	}
	be := binary.BigEndian
	w.write(be.AppendUint32(append(w.scratch[:0], byte(e.Kind)), uint32(2+len(e.Key)+len(e.Value))))
	w.writeSum()
	w.write(be.AppendUint16(w.scratch[:0], uint16(len(e.Key))))
	w.write(e.Key)
	w.write(e.Value)
	w.writeSum()
	return w.err
}

func (w *writer) write(b []byte) {
	w.sum.add(b)
	w.put(b)
}

func (w *writer) writeSum() { w.put(binary.BigEndian.AppendUint32(w.scratch[:0], uint32(w.sum))) }

func (w *writer) put(b []byte) {
	w.summary.Size += int64(len(b))
	_, w.err = w.out.Write(b) // which keeps its first error
}
