// Package kafkatest gives tests a cluster: a hub's Kafka door on loopback.
package kafkatest

import (
	"context"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/kafka"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/log/memlog"
)

const namespace = "default"

// Broker lasts until the end of the test.
type Broker struct {
	Address string
	Topics  *hub.Namespace // behind the door

	t       testing.TB
	options kafka.Options
	door    *kafka.Door
}

// Start gives a broker with no topics.
func Start(t testing.TB) *Broker {
	t.Helper()
	b := &Broker{Address: "127.0.0.1:0", t: t}
	h, err := broker.Open(t.TempDir(), hub.Options{MinFree: 1})
	b.check(err)
	t.Cleanup(func() {
		b.Stop()
		b.check(h.Close())
	})
	topics, err := h.Namespace(namespace)
	b.check(err)
	b.Topics = topics
	rules, err := access.Open(namespace, topics, time.Now)
	b.check(err)
	rules.Configure(access.Rules{})
	parts := broker.Of(topics)
	b.options = kafka.Options{
		Gate: access.NewGate(true, rules), Logger: slog.New(slog.DiscardHandler),
		Namespaces: map[string]kafka.Namespace{namespace: {
			Log: topics, Groups: parts.Groups, Transactions: parts.Transactions,
			Declared: func(string) bool { return false },
		}},
	}
	b.Resume()
	return b
}

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Stop makes the broker unreachable.
func (b *Broker) Stop() {
	if b.door != nil {
		b.door.Close()
		b.door = nil
	}
}

// Resume undoes Stop.
func (b *Broker) Resume() {
	listener, err := net.Listen("tcp", b.Address)
	b.check(err)
	b.Address, b.door = listener.Addr().String(), kafka.Open(listener, b.options)
}

// Open gives one more process's Log, with a cache of its own unless a change
// sets another. It is closed at the end of the test, or may be before.
func (b *Broker) Open(changes ...func(*kafkalog.Options)) *kafkalog.Log {
	b.t.Helper()
	options := kafkalog.Options{Client: []kgo.Opt{kgo.SeedBrokers(b.Address)}, Namespace: namespace, Cache: memlog.New(time.Now)}
	for _, change := range changes {
		change(&options)
	}
	l, err := kafkalog.Open(context.Background(), options)
	b.check(err)
	b.t.Cleanup(l.Close)
	return l
}
