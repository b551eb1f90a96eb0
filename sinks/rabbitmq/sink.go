// Package rabbitmq is the sink that publishes to RabbitMQ's queues and exchanges.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message"
	"github.com/weir/weir/internal/clients/rabbitclient"
	"github.com/weir/weir/internal/wake"
)

const (
	// maxWrite bounds the messages that wait to be confirmed.
	maxWrite = 1000
	// A message's properties must fit one frame. These are the room for all but
	// the headers, and for what goes with each header.
	propertyRoom, headerRoom = 512, 6
)

type sink struct {
	rabbitclient.Server
	Queue      string    `key:"queue" doc:"The queue to publish to. It must exist."`
	Exchange   string    `key:"exchange" doc:"The exchange to publish to, in place of a queue. It must exist."`
	RoutingKey *string   `key:"routing_key" doc:"With exchange: the routing key of every message. When absent, each event's key."`
	MaxSize    flow.Size `key:"max_size" default:"16MB" min:"1KB" max:"512MB" doc:"The largest body to send. Keep it within the server's max_message_size."`
}

// Sink declares the rabbitmq sink.
func Sink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "rabbitmq",
		Doc: "Publishes persistent messages to a RabbitMQ queue or exchange.\n\n" +
			"The server confirms each, so each is delivered **at least once**, with the same message id if it comes again. " +
			"See [RabbitMQ](connectors/rabbitmq.md).",
		Example: "rabbitmq:\n  url: amqp://weir:${RABBITMQ_PASSWORD}@rabbit:5672\n  exchange: amq.topic\n" +
			"  routing_key: fleet.alerts",
	}, func(s sink, c flow.Checker) flow.Sink {
		names := map[string][]string{"queue": {s.Queue}, "exchange": {s.Exchange}}
		if s.RoutingKey != nil {
			names["routing_key"] = []string{*s.RoutingKey}
		}
		s.Check(c, names)
		switch {
		case (s.Queue == "") == (s.Exchange == ""):
			c.Errorf("", `"rabbitmq" needs either "queue" or "exchange"`)
		case s.Queue != "" && s.RoutingKey != nil:
			c.Errorf("routing_key", `"routing_key" is for an "exchange": a queue is reached by its name`)
		case s.Queue != "":
			s.RoutingKey = &s.Queue
		}
		return s
	})
}

// writer has the server confirm all of a Write before it returns.
type writer struct {
	sink   sink
	conn   *rabbitclient.Conn
	outlet flow.Outlet
	// returned has room for a whole Write. A message is returned before it is confirmed.
	returned chan amqp.Return
	watched  chan struct{} // closed when watchAlarms has ended
}

func (s sink) Open(ctx context.Context, outlet flow.Outlet) (flow.Writer, error) {
	conn, err := s.Connect(ctx, func(_ context.Context, conn *rabbitclient.Conn) (err error) {
		if s.Queue != "" {
			_, err = conn.Channel.QueueDeclarePassive(s.Queue, true, false, false, false, nil)
		} else {
			err = conn.Channel.ExchangeDeclarePassive(s.Exchange, amqp.ExchangeDirect, true, false, false, false, nil)
		}
		if err != nil {
			return err
		}
		return conn.Channel.Confirm(false)
	})
	if err != nil {
		return nil, err
	}
	w := &writer{s, conn, outlet, conn.Channel.NotifyReturn(make(chan amqp.Return, maxWrite)), make(chan struct{})}
	go w.watchAlarms(conn.Connection.NotifyBlocked(make(chan amqp.Blocking, 1)))
	return w, nil
}

// watchAlarms shows why a server that is short of memory or disk keeps a Write waiting.
func (w *writer) watchAlarms(alarms chan amqp.Blocking) {
	defer close(w.watched)
	defer w.outlet.Trouble(nil)
	for alarm := range alarms {
		if alarm.Active {
			w.outlet.Trouble(fmt.Errorf("the server has blocked its publishers: %s", alarm.Reason))
		} else {
			w.outlet.Trouble(nil)
		}
	}
}

func (*writer) MaxWrite() int { return maxWrite }

// outgoing is an event on its way.
type outgoing struct {
	message      amqp.Publishing
	routingKey   string
	confirmation *amqp.DeferredConfirmation
}

func (w *writer) Write(ctx context.Context, events []event.Event) error {
	batch, byID := make([]outgoing, 0, len(events)), make(map[string]*event.Event, len(events))
	for i := range events {
		key, publishing, err := w.sink.messageOf(&events[i], w.conn.Connection.Config.FrameSize)
		if err != nil {
			w.outlet.Reject(events[i], err)
			continue
		}
		publishing.MessageId = message.ID(w.outlet, i)
		batch = append(batch, outgoing{message: publishing, routingKey: key})
		byID[publishing.MessageId] = &events[i]
	}
	if err := w.conn.Guard(ctx, func() error { return w.conn.Explain(w.publish(ctx, batch)) }); err != nil {
		return err
	}
	for range len(w.returned) {
		returned := <-w.returned
		if w.sink.Queue != "" {
			return fmt.Errorf("the queue %q is gone", w.sink.Queue)
		}
		if e := byID[returned.MessageId]; e != nil {
			w.outlet.Reject(*e, fmt.Errorf("the exchange %q has no queue for the routing key %q",
				w.sink.Exchange, returned.RoutingKey))
		}
	}
	return nil
}

// publish returns once the server has taken all of batch. It sends again only
// what was turned down: a queue that holds less than a batch would else never get past its start.
func (w *writer) publish(ctx context.Context, batch []outgoing) (err error) {
	for failures := 0; ; failures++ {
		for i := range batch {
			o := &batch[i]
			o.confirmation, err = w.conn.Channel.PublishWithDeferredConfirm(w.sink.Exchange, o.routingKey, true, false, o.message)
			if err != nil {
				return err
			}
		}
		sent := len(batch)
		batch = slices.DeleteFunc(batch, func(o outgoing) bool { return o.confirmation.Wait() })
		if len(batch) == 0 {
			w.outlet.Trouble(nil)
			return nil
		}
		if w.conn.Channel.IsClosed() {
			return amqp.ErrClosed
		}
		if len(batch) < sent {
			failures = 0
		}
		w.outlet.Trouble(fmt.Errorf("the server turns down messages for %q, as when a queue is full",
			cmp.Or(w.sink.Queue, w.sink.Exchange)))
		if err := wake.After(ctx, message.Backoff(failures)); err != nil {
			return err
		}
	}
}

// messageOf gives the routing key and the message for e, or why there can be none.
func (s sink) messageOf(e *event.Event, frameSize int) (key string, p amqp.Publishing, err error) {
	key = string(e.Key)
	if s.RoutingKey != nil {
		key = *s.RoutingKey
	} else if !isName(key) {
		return "", p, fmt.Errorf("its key cannot be a routing key, which is text of up to %d bytes", rabbitclient.MaxName)
	}
	p = amqp.Publishing{Body: e.Body, DeliveryMode: amqp.Persistent, Timestamp: e.Time.UTC(), Headers: amqp.Table{}}
	size := propertyRoom
	add := func(name string, value []byte) {
		size += len(name) + len(value) + headerRoom
		if utf8.Valid(value) {
			p.Headers[name] = string(value)
		} else {
			p.Headers[name] = value
		}
	}
	for _, h := range e.Headers {
		switch {
		case !isName(h.Name):
			return "", p, fmt.Errorf("the name of a header is not text of up to %d bytes", rabbitclient.MaxName)
		case h.Name == "CC", h.Name == "BCC", h.Name == "x-death", h.Name == message.KeyHeader:
			// The server would act on the first three, and a source on the last.
		case h.Name == rabbitclient.ContentTypeHeader && isName(string(h.Value)):
			p.ContentType = string(h.Value)
		default:
			add(h.Name, h.Value)
		}
	}
	if e.Key != nil {
		add(message.KeyHeader, e.Key)
	}
	if frameSize > 0 && size > frameSize {
		return "", p, errors.New("its key and headers do not fit in one frame of the server's frame_max")
	}
	return key, p, message.CheckSize(len(e.Body), int(s.MaxSize), "sink")
}

func isName(text string) bool { return len(text) <= rabbitclient.MaxName && utf8.ValidString(text) }

func (*writer) Commit(context.Context) ([]byte, error) { return nil, nil }

func (w *writer) Close() error {
	w.conn.Close()
	<-w.watched
	return nil
}
