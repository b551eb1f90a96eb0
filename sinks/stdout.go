package sinks

import (
	"context"
	"io"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func stdout() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "stdout",
		Doc: "Prints one body a line on standard output.\n\n" +
			"Delivery is **at least once**: after a crash, the last lines may be printed again.",
		Example: "stdout: {}",
	}, func(struct{}, flow.Checker) flow.Sink { return stdoutSink{} })
}

type stdoutSink struct{}

func (stdoutSink) Open(_ context.Context, outlet flow.Outlet) (flow.Writer, error) {
	return &streamWriter{out: outlet.Stdout(), outlet: outlet, encode: appendLine, close: func() error { return nil }}, nil
}

// streamWriter writes where nothing can be read back or synced.
type streamWriter struct {
	out    io.Writer
	outlet flow.Outlet
	encode encoder
	close  func() error
	buffer []byte
}

// Write makes one write of whole lines, so that sinks sharing a stream do not cut into each other's.
func (w *streamWriter) Write(_ context.Context, events []event.Event) error {
	w.buffer = encodeAll(w.buffer[:0], events, w.encode, w.outlet)
	_, err := w.out.Write(w.buffer)
	return err
}

func (w *streamWriter) Commit(context.Context) ([]byte, error) { return nil, nil }

func (w *streamWriter) Close() error { return w.close() }

func encodeAll(dst []byte, events []event.Event, encode encoder, outlet flow.Outlet) []byte {
	for i := range events {
		var err error
		if dst, err = encode(dst, events[i].Body); err != nil {
			outlet.Reject(events[i], err)
		}
	}
	return dst
}
