// Package rabbitmq is the source that reads RabbitMQ's queues and streams.
package rabbitmq

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message"
	"github.com/weir/weir/internal/clients/rabbitclient"
)

const (
	routingKeyHeader, messageIDHeader = "rabbitmq-routing-key", "rabbitmq-message-id"
	// gatherFor is how long a commit waits for the messages that follow its first.
	gatherFor = 2 * time.Millisecond
)

type source struct {
	rabbitclient.Server
	Queue       string   `key:"queue" required:"true" doc:"The queue to read. Without exchange, it must exist."`
	Exchange    string   `key:"exchange" doc:"Binds the queue to this exchange, after making it as a durable queue if it is missing."`
	RoutingKeys []string `key:"routing_keys" doc:"The keys or patterns to bind with. When absent, #, which a direct exchange does not take."`
	Stream      bool     `key:"stream" doc:"The queue must be a stream, and is made as one. A stream that exists is recognised without this."`
	Prefetch    int      `key:"prefetch" default:"1000" min:"1" max:"65535" doc:"The most messages that are held unacknowledged, and so the most that a crash repeats."`
}

// Source declares the rabbitmq source.
func Source() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "rabbitmq",
		Doc: "Reads a RabbitMQ queue or stream.\n\n" +
			"A message is acknowledged once it is durable here, so each is delivered **at least once**, " +
			"and from a stream **exactly once**. See [RabbitMQ](connectors/rabbitmq.md).",
		Example: "rabbitmq:\n  url: amqp://weir:${RABBITMQ_PASSWORD}@rabbit:5672\n  queue: orders",
	}, func(s source, c flow.Checker) flow.Source {
		s.Check(c, map[string][]string{"queue": {s.Queue}, "exchange": {s.Exchange}, "routing_keys": s.RoutingKeys})
		if s.Queue == "" {
			c.Errorf("queue", `"queue" is empty: it takes the name of a queue`)
		}
		if len(s.RoutingKeys) == 0 && s.Exchange == "amq.direct" {
			c.Errorf("exchange", "%v", needsKeys(s.Exchange))
		}
		if len(s.RoutingKeys) > 0 && s.Exchange == "" {
			c.Errorf("routing_keys", `"routing_keys" bind the queue to an exchange: name that in "exchange"`)
		}
		return s
	})
}

func (source) Finite() bool { return false }

type reader struct {
	source     source
	conn       *rabbitclient.Conn
	feed       flow.Feed
	cursor     cursor
	deliveries <-chan amqp.Delivery
	holding    bool // a message is left unacknowledged for as long as the connection lasts
}

func (s source) Run(ctx context.Context, feed flow.Feed) error {
	r := &reader{source: s, feed: feed}
	if stored := feed.Cursor(); stored != nil {
		if err := json.Unmarshal(stored, &r.cursor); err != nil {
			return fmt.Errorf("the stored offset: %w", err)
		}
	}
	conn, err := s.Connect(ctx, r.prepare)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := r.subscribe(ctx); err != nil {
		return err
	}
	for err = r.commit(); err == nil; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case first, open := <-r.deliveries:
			if !open {
				return conn.Explain(fmt.Errorf("the server ended the subscription to %q, as when a queue is deleted", s.Queue))
			}
			err = r.store(ctx, r.gather(first))
		}
	}
	return conn.Explain(err)
}

func (r *reader) prepare(ctx context.Context, conn *rabbitclient.Conn) error {
	r.conn = conn
	if r.source.Exchange != "" {
		if err := r.bind(ctx); err != nil {
			return err
		}
	}
	return r.conn.Channel.Qos(r.source.Prefetch, 0, false)
}

func (r *reader) subscribe(ctx context.Context) error {
	arguments, err := r.findStart(ctx)
	if err != nil {
		return err
	}
	return r.conn.Guard(ctx, func() (err error) {
		r.deliveries, err = r.conn.Channel.Consume(r.source.Queue, "", false, false, false, false, arguments)
		return err
	})
}

func (r *reader) readsStream() bool { return r.cursor.Stream != "" }

// gather takes up to half the prefetch, so that the other half is on its way during a commit.
func (r *reader) gather(first amqp.Delivery) []amqp.Delivery {
	batch, enough := []amqp.Delivery{first}, time.After(gatherFor)
	for len(batch) < r.source.Prefetch/2 {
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
func (r *reader) store(ctx context.Context, batch []amqp.Delivery) error {
	if r.readsStream() {
		if err := r.advance(ctx, batch); err != nil {
			return err
		}
	}
	var done []uint64
	for i := range batch {
		d := &batch[i]
		e := eventOf(d)
		tooLarge := message.CheckSize(e.Size(), r.feed.MaxSize(), "topic")
		switch {
		case tooLarge == nil:
			r.feed.Add(e)
		case r.readsStream():
			r.feed.Skip(r.describe(d)+", which stays in the stream", tooLarge)
		default:
			if err := r.reject(ctx, d, tooLarge); err != nil {
				return err
			}
			continue
		}
		done = append(done, d.DeliveryTag)
	}
	if err := r.commit(); err != nil {
		return err
	}
	if err := r.feed.Sync(); err != nil {
		return err
	}
	return r.acknowledge(done)
}

func (r *reader) describe(d *amqp.Delivery) string {
	return fmt.Sprintf("a message of %q with the id %q", r.source.Queue, d.MessageId)
}

// reject rejects a message once a copy of it is safe. Otherwise it stays in its queue.
func (r *reader) reject(ctx context.Context, d *amqp.Delivery, cause error) error {
	parking := r.source.Queue + ".skipped"
	if err := r.park(ctx, d, parking); err != nil {
		r.holding = true
		r.feed.Skip(r.describe(d)+", which stays there", fmt.Errorf("%w, and cannot go to %q: %w", cause, parking, err))
		return nil
	}
	r.feed.Skip(fmt.Sprintf("%s, which is now in %q", r.describe(d), parking), cause)
	return r.conn.Channel.Reject(d.DeliveryTag, false) // to the queue's dead-letter exchange, if it has one
}

func (r *reader) acknowledge(tags []uint64) error {
	if len(tags) > 0 && !r.holding {
		return r.conn.Channel.Ack(tags[len(tags)-1], true) // and all before it
	}
	for _, tag := range tags {
		if err := r.conn.Channel.Ack(tag, false); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) commit() error {
	cursor, err := json.Marshal(r.cursor)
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
	properties := map[string]string{
		rabbitclient.ContentTypeHeader: d.ContentType, routingKeyHeader: d.RoutingKey, messageIDHeader: d.MessageId,
	}
	for name, value := range properties {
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
