package rest

import (
	"cmp"
	"sync"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/service/api"
)

const (
	eventStream = "text/event-stream"
	// keepAlive is how often a comment keeps proxies from closing a quiet stream.
	keepAlive = 15 * time.Second
	// maxExactPartitions is the most for which each event has an id.
	// With more, ids are long, and only each chunk has one.
	maxExactPartitions = 32
)

// eventSource is an answer in server-sent events. An id is the cursor after its event.
type eventSource struct {
	mu     sync.Mutex // guards out
	out    stream
	cursor api.Cursor
	buffer []byte
}

func sendEventStream(c *call, request api.Consume) error {
	request.From, request.Follow = cmp.Or(c.Header.Get("Last-Event-ID"), request.From), true
	s := &eventSource{out: stream{call: c, contentType: eventStream}}
	var keepingAlive sync.WaitGroup
	defer keepingAlive.Wait()
	ended := make(chan struct{})
	defer close(ended)
	err := c.namespace.Consume(c.Context(), request, api.Consumer{
		Started: func(from api.Cursor, _ uint64) {
			s.cursor = from
			c.w.Header().Set("Cache-Control", "no-store")
			_ = s.send([]byte("id: " + from.String() + "\n\n"))
			keepingAlive.Go(func() { s.sendKeepAlives(ended) })
		},
		Events: func(events []event.Event) error { return c.throttled(events, s.events) },
		Notice: func(message string) { s.notify("notice", api.Control{Notice: message}) },
	})
	if s.cursor == nil {
		return err
	}
	s.notify("error", failure(c.withCause(err)))
	return nil
}

func (s *eventSource) send(text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.write(text, true)
}

func (s *eventSource) events(events []event.Event) error {
	s.buffer = s.buffer[:0]
	for i := range events {
		s.cursor[events[i].Partition] = events[i].Offset + 1
		if len(s.cursor) <= maxExactPartitions || i == len(events)-1 {
			s.buffer = append(s.buffer, "id: "+s.cursor.String()+"\n"...)
		}
		s.buffer = append(api.AppendRecord(append(s.buffer, "data: "...), &events[i]), '\n')
	}
	return s.send(s.buffer)
}

func (s *eventSource) notify(kind string, control api.Control) {
	if text, err := appendControl([]byte("event: "+kind+"\ndata: "), control); err == nil {
		_ = s.send(append(text, '\n'))
	}
}

func (s *eventSource) sendKeepAlives(ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(keepAlive):
			_ = s.send([]byte(":\n\n"))
		}
	}
}
