package plan

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// Queue is a filtered subscription whose events are locked and acknowledged one by one.
type Queue struct {
	Name   string
	ID     string // see [Part]
	From   *Topic
	Failed *Topic // takes the events that run out of attempts
	// When is nil when the queue takes every event. Layout makes the rows for it.
	When     flow.Expr
	Layout   *event.Layout
	Lock     time.Duration
	Attempts int
	// FIFO hands out a key's next event only once the one before is settled.
	FIFO        bool
	StartLatest bool
}

// Listen says where outside clients reach the hub.
type Listen struct {
	// HTTP, Kafka and AMQP are each host:port, or empty if that protocol is not served.
	HTTP, Kafka, AMQP string
	// MaxReaders bounds the Event Hubs readers of one partition in one group.
	MaxReaders int
	// Advertise is the host or host:port that Kafka clients are sent to. Empty is where they connected.
	Advertise string
	TLS       *TLS // nil for plain text
	// Anonymous lets a hub with no Access listen beyond loopback.
	Anonymous bool
}

// TLS names the PEM files of a certificate and its key.
type TLS struct{ Cert, Key string }

// Policy is one entry of access: what the holders of its keys may do.
type Policy struct {
	Name string
	Keys []string // secrets: one, or two during a rotation
	// The rights, each true only if the file lists it.
	Send, Listen, Manage bool
	// Topics is empty when the rights hold for every topic.
	Topics []string
}
