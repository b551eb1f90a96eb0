package rest

import (
	"net/http"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/admin"
)

// stream is an answer in JSON Lines. An error that comes before its first line
// gets a status of its own; a later one is the last line.
type stream struct {
	w       http.ResponseWriter
	started bool
	buffer  []byte
}

func (s *stream) write(lines []byte) error {
	if !s.started {
		s.started = true
		s.w.Header().Set("Content-Type", "application/x-ndjson")
		s.w.Header().Set("X-Content-Type-Options", "nosniff")
	}
	_, err := s.w.Write(lines)
	return err
}

// flush sends what has been written. If the reader is gone, the request's context ends.
func (s *stream) flush() {
	if s.write(nil) == nil {
		_ = http.NewResponseController(s.w).Flush()
	}
}

func (s *stream) events(events []event.Event) error {
	defer s.flush()
	s.buffer = s.buffer[:0]
	for i := range events {
		s.buffer = admin.AppendRecord(s.buffer, &events[i])
	}
	return s.write(s.buffer)
}

func (s *stream) remark(remark admin.Remark) (err error) {
	if s.buffer, err = json.Append(s.buffer[:0], remark, 0); err != nil {
		return err
	}
	return s.write(append(s.buffer, '\n'))
}

// tell sends a remark at once.
func (s *stream) tell(remark admin.Remark) {
	if s.remark(remark) == nil {
		s.flush()
	}
}

// end takes the outcome of the work, and gives what the handler should return.
func (s *stream) end(err error) error {
	switch {
	case err == nil:
		s.flush()
	case !s.started:
		return err
	default:
		s.tell(failure(err))
	}
	return nil
}
