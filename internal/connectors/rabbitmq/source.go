package rabbitmq

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/connectors/message"
)

const (
	routingKeyHeader, messageIDHeader = "rabbitmq-routing-key", "rabbitmq-message-id"
	streamOffset                      = "x-stream-offset"
	// gatherFor is how long a commit waits for the messages that follow its first.
	gatherFor = 2 * time.Millisecond
)

type source struct {
	Server
	Queue       string   `key:"queue" required:"true" doc:"The queue to read. Without exchange, it must exist."`
	Exchange    string   `key:"exchange" doc:"Binds the queue to this exchange, after making it as a durable queue if it is missing."`
	RoutingKeys []string `key:"routing_keys" doc:"The keys or patterns to bind with. When absent, #."`
	Stream      bool     `key:"stream" doc:"The queue is a stream: it is read from its first message, and each exactly once."`
	Prefetch    int      `key:"prefetch" default:"1000" min:"1" max:"65535" doc:"The most messages that are held unacknowledged, and so the most that a crash repeats."`
}

// Source declares the rabbitmq source.
func Source() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "rabbitmq",
		Doc: "Reads a RabbitMQ queue or stream.\n\n" +
			"A message is acknowledged once it is durable here, so each is delivered **at least once**, " +
			"and from a stream **exactly once**. See [RabbitMQ](../connectors/rabbitmq.md).",
		Example: "rabbitmq:\n  url: amqp://weir:${RABBITMQ_PASSWORD}@rabbit:5672\n  queue: orders",
	}, func(s source, c flow.Checker) flow.Source {
		s.check(c, map[string][]string{"queue": {s.Queue}, "exchange": {s.Exchange}, "routing_keys": s.RoutingKeys})
		if s.Queue == "" {
			c.Errorf("queue", `"queue" is empty: it takes the name of a queue`)
		}
		if len(s.RoutingKeys) == 0 {
			s.RoutingKeys = []string{"#"}
		} else if s.Exchange == "" {
			c.Errorf("routing_keys", `"routing_keys" bind the queue to an exchange: name that in "exchange"`)
		}
		return s
	})
}

func (source) Finite() bool { return false }

// place is the cursor: how far a stream has been read. Any other queue keeps its own.
type place struct {
	Stream string `json:"stream,omitempty"`
	Next   int64  `json:"next,omitempty"`
}

type reader struct {
	source
	*link
	feed       flow.Feed
	place      place
	deliveries <-chan amqp.Delivery
}

func (s source) Run(ctx context.Context, feed flow.Feed) error {
	r := &reader{source: s, feed: feed}
	if cursor := feed.Cursor(); cursor != nil {
		if err := json.Unmarshal(cursor, &r.place); err != nil {
			return fmt.Errorf("the stored offset: %w", err)
		}
	}
	l, err := s.connect(ctx, r.subscribe)
	if err != nil {
		return err
	}
	defer l.close()
	for err = r.commit(); err == nil; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case first, open := <-r.deliveries:
			if !open {
				return l.explain(fmt.Errorf("the server ended the subscription to %q, as when a queue is deleted", s.Queue))
			}
			err = r.store(r.gather(first))
		}
	}
	return l.explain(err)
}

func (r *reader) subscribe(l *link) (err error) {
	r.link = l
	if r.Exchange != "" {
		if err := r.bind(); err != nil {
			return err
		}
	}
	if err := r.Qos(r.Prefetch, 0, false); err != nil {
		return err
	}
	var arguments amqp.Table
	if r.Stream {
		if r.place.Stream != r.Queue {
			r.place = place{Stream: r.Queue}
		}
		arguments = amqp.Table{streamOffset: r.place.Next}
	}
	r.deliveries, err = r.Consume(r.Queue, "", false, false, false, false, arguments)
	return err
}

func (r *reader) bind() error {
	// A queue that exists is taken as it is, whatever its type and arguments.
	_, err := r.QueueDeclarePassive(r.Queue, true, false, false, false, nil)
	if notFound(err) {
		if err := r.openChannel(); err != nil { // the refusal has closed the first
			return err
		}
		arguments := amqp.Table{}
		if r.Stream {
			arguments[amqp.QueueTypeArg] = amqp.QueueTypeStream
		}
		_, err = r.QueueDeclare(r.Queue, true, false, false, false, arguments)
	}
	for i := 0; err == nil && i < len(r.RoutingKeys); i++ {
		err = r.QueueBind(r.Queue, r.RoutingKeys[i], r.Exchange, false, nil)
	}
	return err
}

// gather takes up to half the prefetch, so that the other half is on its way during a commit.
func (r *reader) gather(first amqp.Delivery) []amqp.Delivery {
	batch, enough := []amqp.Delivery{first}, time.After(gatherFor)
	for len(batch) < r.Prefetch/2 {
		select {
		case next, open := <-r.deliveries:
			if !open {
				return batch
			}
			batch = append(batch, next)
		case <-enough:
			return batch
		}
	}
	return batch
}

// store makes a batch durable, and then acknowledges it.
func (r *reader) store(batch []amqp.Delivery) error {
	var last uint64
	var skipped []uint64
	for i := range batch {
		d := &batch[i]
		if offset, ok := d.Headers[streamOffset].(int64); ok && r.Stream {
			r.noteOffset(offset)
			delete(d.Headers, streamOffset)
		}
		taken := message.Add(r.feed, eventOf(d), func() string { return fmt.Sprintf("a message of %q with the id %q", r.Queue, d.MessageId) })
		if taken || r.Stream {
			last = d.DeliveryTag
		} else {
			skipped = append(skipped, d.DeliveryTag)
		}
	}
	if err := r.commit(); err != nil {
		return err
	}
	if err := r.feed.Sync(); err != nil {
		return err
	}
	for _, tag := range skipped {
		if err := r.Reject(tag, false); err != nil { // to the queue's dead-letter exchange
			return err
		}
	}
	if last == 0 {
		return nil
	}
	return r.Ack(last, true)
}

func (r *reader) noteOffset(offset int64) {
	switch next := r.place.Next; {
	case next > 0 && offset > next:
		r.feed.Skip(fmt.Sprintf("offsets %d to %d", next, offset-1), fmt.Errorf("the stream %q dropped them before they were read", r.Queue))
	case offset < next:
		r.feed.Logger().Warn("the stream is shorter than what was read of it, as when it is made anew", "read", next, "now at", offset)
	}
	r.place.Next = offset + 1
}

func (r *reader) commit() error {
	cursor, err := json.Marshal(r.place)
	if err != nil {
		return err
	}
	return r.feed.Commit(cursor)
}

func eventOf(d *amqp.Delivery) event.Event {
	headers := make(map[string][]byte, len(d.Headers)+3)
	for name, value := range d.Headers {
		headers[name] = headerText(value)
	}
	for name, value := range map[string]string{contentType: d.ContentType, routingKeyHeader: d.RoutingKey, messageIDHeader: d.MessageId} {
		if value != "" {
			headers[name] = []byte(value)
		}
	}
	e := event.Event{Body: d.Body}
	message.SetHeaders(&e, headers)
	message.SetTime(&e, d.Timestamp)
	return e
}

func headerText(value any) []byte {
	switch value := value.(type) {
	case string:
		return []byte(value)
	case []byte:
		return value
	case time.Time:
		return value.UTC().AppendFormat(nil, time.RFC3339)
	}
	text, err := json.Marshal(value)
	if err != nil { // NaN or infinity
		return fmt.Append(nil, value)
	}
	return text
}
