package frame

import (
	"math"
	"time"

	"github.com/weir/weir/internal/gateway/amqp/codec"
)

// SASLMechanisms offers ways to authenticate.
type SASLMechanisms []string

func (SASLMechanisms) code() uint8              { return codeSASLMechanisms }
func (m SASLMechanisms) encode(w *codec.Writer) { w.Texts(codec.Symbol, m...) }

// SASLInit is the client's choice of mechanism.
type SASLInit struct {
	Mechanism string
	Response  string // a secret
	Hostname  string
}

func (i *SASLInit) decode(f *codec.Fields) {
	*i = SASLInit{f.Text(), f.Next(codec.Binary).Text(), f.Text()}
}

// SASLOutcome ends the exchange.
type SASLOutcome uint8

// The outcomes.
const (
	SASLAccepted SASLOutcome = iota
	SASLRefused
)

func (SASLOutcome) code() uint8 { return codeSASLOutcome }

func (o SASLOutcome) encode(w *codec.Writer) {
	w.Unsigned(codec.Ubyte, uint64(o))
	w.Null()
}

// Open starts a connection, and states its sender's limits.
type Open struct {
	Container, Hostname string
	MaxFrameSize        uint32
	ChannelMax          uint32
	IdleTimeout         time.Duration // 0 is none
}

func (*Open) code() uint8 { return codeOpen }

func (o *Open) decode(f *codec.Fields) {
	*o = Open{f.Text(), f.Text(), f.Or(math.MaxUint32), f.Or(math.MaxUint16), time.Duration(f.Or(0)) * time.Millisecond}
}

func (o *Open) encode(w *codec.Writer) {
	w.String(o.Container)
	w.Null()
	w.Uint(o.MaxFrameSize)
	w.Unsigned(codec.Ushort, uint64(o.ChannelMax))
	w.Uint(uint32(o.IdleTimeout.Milliseconds()))
	w.Nulls(5)
}

// Close ends a connection.
type Close struct{ Error *Error }

func (*Close) code() uint8              { return codeClose }
func (c *Close) decode(f *codec.Fields) { c.Error = decodeError(f.Next(codec.Described)) }
func (c *Close) encode(w *codec.Writer) { c.Error.encode(w) }

// Begin starts a session.
type Begin struct {
	RemoteChannel                                             uint32 // in a server's answer
	NextOutgoingID, IncomingWindow, OutgoingWindow, HandleMax uint32
}

func (*Begin) code() uint8 { return codeBegin }

func (b *Begin) decode(f *codec.Fields) {
	*b = Begin{f.Or(0), f.Required(), f.Required(), f.Required(), f.Or(math.MaxUint32)}
}

func (b *Begin) encode(w *codec.Writer) {
	w.Unsigned(codec.Ushort, uint64(b.RemoteChannel))
	for _, n := range [...]uint32{b.NextOutgoingID, b.IncomingWindow, b.OutgoingWindow, b.HandleMax} {
		w.Uint(n)
	}
	w.Nulls(3)
}

// End ends a session.
type End struct{ Close }

func (*End) code() uint8 { return codeEnd }
