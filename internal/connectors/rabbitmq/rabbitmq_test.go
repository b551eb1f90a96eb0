package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message/messagetest"
)

var parts = []flow.Part{Source(), Sink()}

func TestMistakesInTheSettingsAreNamed(t *testing.T) {
	messagetest.Mistakes(t, parts, map[string]string{
		"rabbitmq: {url: 'amqp://u:hush/x@host', queue: q}":                       "%2F",
		"rabbitmq: {url: 'http://u:hush@host', queue: q}":                         "not like amqp://",
		"rabbitmq: {url: 'amqp://', queue: q}":                                    "not like amqp://",
		"rabbitmq: {url: 'amqp://host'}":                                          `either "queue" or "exchange"`,
		"rabbitmq: {url: 'amqp://host', queue: q, exchange: e}":                   `either "queue" or "exchange"`,
		"rabbitmq: {url: 'amqp://host', queue: q, routing_key: k}":                "reached by its name",
		"rabbitmq: {url: 'amqp://host', queue: " + strings.Repeat("q", 256) + "}": "256 bytes",
	})
}

func TestAnEventThatWouldBreakTheConnectionIsNotSent(t *testing.T) {
	for want, e := range map[string]event.Event{
		"routing key":      {Key: []byte("\xff")},
		"name of a header": {Headers: []event.Header{{Name: strings.Repeat("h", 256)}}},
		"one frame":        {Headers: []event.Header{{Name: "h", Value: make([]byte, 4000)}}},
		"max_size":         {Body: make([]byte, 1025)},
	} {
		if _, _, err := (sink{MaxSize: 1024}).messageOf(&e, 4096); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHeadersOfEveryTypeBecomeText(t *testing.T) {
	e := eventOf(&amqp.Delivery{Timestamp: time.Unix(1<<40, 0), Headers: amqp.Table{
		"a": []byte{0xff}, "b": true, "c": amqp.Table{"n": []any{int32(1), nil}}, "d": time.Unix(60, 0), "e": math.NaN(), "weir-key": "k",
	}})
	messagetest.Same(t, "headers", fmt.Sprintf("%s", e.Headers), "[{a \xff} {b true} {c {\"n\":[1,null]}} {d 1970-01-01T00:01:00Z} {e NaN}]")
	messagetest.Same(t, "key", string(e.Key), "k")
	messagetest.Same(t, "has a time, though it is out of range", e.HasTime, false)
}

func TestAServerThatSaysNothingDoesNotHoldUpAStop(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	messagetest.Must(t, err)
	defer listener.Close()
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	ended := make(chan error, 1)
	go func() {
		_, err := Server{URL: flow.Secret("amqp://" + listener.Addr().String())}.connect(ctx, nil)
		ended <- err
	}()
	silent, err := listener.Accept()
	messagetest.Must(t, err)
	defer silent.Close()
	_, err = silent.Read(make([]byte, 1)) // the client now waits for an answer to its greeting
	messagetest.Must(t, err)

	stopped := errors.New("stopped")
	stop(stopped)
	messagetest.Until(t, "the attempt to end", func() bool { return len(ended) > 0 })
	if err := <-ended; !errors.Is(err, stopped) {
		t.Errorf("the attempt was not ended by the stop, but by: %v", err)
	}
}
