package rabbitmq

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message/messagetest"
)

var parts = []flow.Part{Sink()}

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
