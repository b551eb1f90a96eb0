package rest

import (
	"net/http"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/service/api"
)

const (
	jsonLines = "application/x-ndjson"
	// chunkBytes is about how much is sent at a time, so that a quota slows reading evenly.
	chunkBytes = 256 << 10
)

// stream is an answer that is sent as it comes. An error before its first line
// gets a status of its own; a later one is the last line.
type stream struct {
	call        *call
	contentType string
	started     bool
	buffer      []byte
}

func (c *call) stream() *stream { return &stream{call: c, contentType: jsonLines} }

// write sends at once if flush is set. If the reader is gone, the request's context ends.
func (s *stream) write(lines []byte, flush bool) error {
	c := s.call
	if !s.started {
		s.started = true
		c.begin(http.StatusOK, s.contentType)
	}
	c.setWriteDeadline(time.Now().Add(writeTimeout))
	defer c.setWriteDeadline(time.Time{})
	if _, err := c.w.Write(lines); err != nil || !flush {
		return err
	}
	return http.NewResponseController(c.w).Flush()
}

// throttled hands the events to send in chunks, each when the namespace's quota has room.
func (c *call) throttled(events []event.Event, send func([]event.Event) error) error {
	for len(events) > 0 {
		n := 0
		for size := 0; n < len(events) && size < chunkBytes; n++ {
			size += len(events[n].Key) + len(events[n].Body)
		}
		if err := c.grant.Wait(c.Context()); err != nil {
			return err
		}
		c.grant.Sent(access.Measure(events[:n]))
		if err := send(events[:n]); err != nil {
			return err
		}
		events = events[n:]
	}
	return nil
}

func (s *stream) events(events []event.Event) error {
	return s.call.throttled(events, func(events []event.Event) error {
		s.buffer = s.buffer[:0]
		for i := range events {
			s.buffer = api.AppendRecord(s.buffer, &events[i])
		}
		return s.write(s.buffer, true)
	})
}

func appendControl(dst []byte, control api.Control) ([]byte, error) {
	dst, err := json.Append(dst, control, 0)
	return append(dst, '\n'), err
}

func (s *stream) control(control api.Control) (err error) {
	if s.buffer, err = appendControl(s.buffer[:0], control); err != nil {
		return err
	}
	return s.write(s.buffer, false)
}

// notify sends a control line at once.
func (s *stream) notify(control api.Control) {
	if s.control(control) == nil {
		_ = s.write(nil, true)
	}
}

// end takes the outcome of the work, and gives what the handler should return.
func (s *stream) end(err error) error {
	switch {
	case err == nil:
		_ = s.write(nil, true)
	case !s.started:
		return err
	default:
		s.notify(failure(s.call.withCause(err)))
	}
	return nil
}
