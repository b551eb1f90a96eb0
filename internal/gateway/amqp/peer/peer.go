// Package peer is the server's side of an AMQP 1.0 connection: SASL, sessions,
// links, credit and heartbeats. What an address or a message means is up to its [Host].
package peer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/gateway/amqp/frame"
)

// Limits on a connection. Those for a stranger hold unless it is trusted.
const (
	MaxFrameSize = 64 << 10
	MaxSASLSize  = 16 << 10
	MaxSessions  = 4096
	MaxLinks     = 4096
	// MaxAttachSize bounds the name and termini of a link, which are kept and sent back.
	MaxAttachSize = 4 << 10
	// MaxUnsettled bounds a link's deliveries that await the client's outcome. At the limit it is sent no more.
	MaxUnsettled = 10_000
	// MaxUnfinished bounds the bytes of the messages that have begun to arrive.
	MaxUnfinished = 64 << 20

	MaxStrangerSessions = 256
	MaxStrangerLinks    = 16

	// A client is read no further while this many bytes await its sinks.
	maxWaiting         = 8 << 20
	maxStrangerWaiting = 64 << 10
)

// Timeouts says how long a client may take.
type Timeouts struct {
	Greeting time.Duration // to be trusted, at first or again
	Idle     time.Duration // between two frames; it is told half of this
	Transfer time.Duration // to send one message, or to take what is written to it
	Hoard    time.Duration // to send one message, while others lack memory
}

// Options is what the connections of a server share.
type Options struct {
	Timeouts
	Container  string   // the server's name
	Mechanisms []string // of SASL
	// A message that gets no Memory is rejected with Busy. Links whose messages fit in a frame do without.
	Memory *Memory
	Busy   *frame.Error
	Logger *slog.Logger
}

// Host gives a connection its meaning. Its methods are called one at a time, and no frame is read meanwhile.
type Host interface {
	// Authenticate judges a client that has chosen one of the mechanisms. A client may do without SASL.
	Authenticate(*frame.SASLInit) error
	Open(*frame.Open)
	// Sink accepts a link on which the client sends messages of up to maxSize bytes.
	Sink(*Link) (s Sink, maxSize int, err error)
	// Source accepts a link on which the client receives.
	Source(*Link) (Source, error)
	// Explain gives what the client is told of an error from the host, a sink or a source.
	Explain(error) *frame.Error
	// Review is called every few seconds, beside the others, and may call [Conn.Distrust].
	Review()
}

// Message is one that a client has sent.
type Message struct {
	Format  uint32
	Payload []byte // valid until Store returns
}

// Sink takes the messages of a link.
type Sink interface {
	// Store is given those that have come since its last call, in order. It gives
	// an error for each: nil to accept the message, or else why it is rejected.
	Store([]Message) []error
	// Close is the last call.
	Close()
}

// Send hands a message to the client, and keeps none of its bytes. A receipt
// asks for the outcome, which a [Settler] is then told. A message with a time
// to go by does not wait for credit: if it cannot go, the error is [ErrUnsent].
type Send func(payload []byte, receipt string, by time.Time) error

// ErrUnsent says that a message, with its receipt, is still the source's.
var ErrUnsent = errors.New("the client was not ready for the message")

// Source has the messages of a link.
type Source interface {
	// Pull sends those that are ready, up to credit. If there are none and wait is
	// set, it waits for some or for the end of ctx. An error detaches the link.
	Pull(ctx context.Context, credit int, wait bool, send Send) error
	// Close is the last call.
	Close()
}

// Settlement is the end of a delivery. The zero Outcome means that the link ended first.
type Settlement struct {
	Receipt string
	frame.Outcome
}

// Settler is a source that sends with receipts.
type Settler interface {
	// Settle hears of each receipt once, perhaps during a Pull. It gives an
	// error for each, which is nil if the outcome has taken effect.
	Settle([]Settlement) []error
}
