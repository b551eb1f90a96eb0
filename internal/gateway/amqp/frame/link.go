package frame

import (
	"bytes"

	"github.com/weir/weir/internal/gateway/amqp/codec"
)

// How the sender of a link settles.
const (
	SendUnsettled = iota
	SendSettled
	SendMixed
)

// Attach starts a link. It shares no bytes with its frame.
type Attach struct {
	Name                  string
	Handle                uint32
	Receiver              bool // the role of the frame's sender
	SendMode, ReceiveMode uint32
	Source, Target        Terminus
	InitialDeliveryCount  uint32
	MaxMessageSize        uint64 // 0 is no limit
	Offered, Desired      codec.Value
	Properties            codec.Value
}

func (*Attach) code() uint8 { return codeAttach }

func (a *Attach) decode(f *codec.Fields) {
	a.Name, a.Handle, a.Receiver, a.SendMode, a.ReceiveMode = f.Text(), f.Required(), f.Bool(), f.Or(SendMixed), f.Or(0)
	a.Source, a.Target = Terminus(bytes.Clone(f.Next(codec.Described))), Terminus(bytes.Clone(f.Next(codec.Described)))
	f.Skip(2)
	a.InitialDeliveryCount = f.Or(0)
	a.MaxMessageSize, _ = f.Next().Uint()
	a.Offered, a.Desired, a.Properties = bytes.Clone(f.Next()), bytes.Clone(f.Next()), bytes.Clone(f.Next(codec.Map))
}

func (a *Attach) encode(w *codec.Writer) {
	w.String(a.Name)
	w.Uint(a.Handle)
	w.Bool(a.Receiver)
	w.Unsigned(codec.Ubyte, uint64(a.SendMode))
	w.Unsigned(codec.Ubyte, uint64(a.ReceiveMode))
	w.Value(codec.Value(a.Source))
	w.Value(codec.Value(a.Target))
	w.Nulls(2)
	optional(w, a.InitialDeliveryCount, !a.Receiver)
	if a.MaxMessageSize == 0 {
		w.Null()
	} else {
		w.Unsigned(codec.Ulong, a.MaxMessageSize)
	}
	w.Value(a.Offered)
	w.Value(a.Desired)
	w.Value(a.Properties)
}

func optional(w *codec.Writer, n uint32, present bool) {
	if present {
		w.Uint(n)
	} else {
		w.Null()
	}
}

// Terminus is the source or the target of a link. It stays encoded, to be sent back as it came.
type Terminus codec.Value

func (t Terminus) field(n int) codec.Value {
	code, list := describe(codec.Value(t))
	if code != codeSource && code != codeTarget {
		return nil
	}
	f := list.Fields()
	f.Skip(n)
	return f.Next()
}

// Address is empty if there is none, as in a dynamic node or a coordinator of transactions.
func (t Terminus) Address() string { return t.field(0).Text() }

// Filters gives a source's map of them.
func (t Terminus) Filters() codec.Value { return t.field(7) }

// Flow states a session's windows and, if HasHandle, a link's credit.
type Flow struct {
	NextIncomingID, IncomingWindow, NextOutgoingID, OutgoingWindow uint32

	HasHandle, HasCredit          bool
	Handle, DeliveryCount, Credit uint32
	Drain, Echo                   bool
}

func (*Flow) code() uint8 { return codeFlow }

// A client leaves out the ids that it has yet to be told. Ours start at 0.
func (l *Flow) decode(f *codec.Fields) {
	l.NextIncomingID, l.IncomingWindow, l.NextOutgoingID, l.OutgoingWindow = f.Or(0), f.Required(), f.Required(), f.Required()
	l.Handle, l.HasHandle = f.Optional()
	l.DeliveryCount = f.Or(0)
	l.Credit, l.HasCredit = f.Optional()
	f.Skip(1)
	l.Drain, l.Echo = f.Bool(), f.Bool()
}

func (l *Flow) encode(w *codec.Writer) {
	for _, n := range [...]uint32{l.NextIncomingID, l.IncomingWindow, l.NextOutgoingID, l.OutgoingWindow} {
		w.Uint(n)
	}
	for _, n := range [...]uint32{l.Handle, l.DeliveryCount, l.Credit} {
		optional(w, n, l.HasHandle)
	}
	w.Null()
	w.Bool(l.Drain)
	w.Bool(l.Echo)
	w.Null()
}

// TransferOverhead is the most that a frame from [Append] adds to a transfer's payload.
const TransferOverhead = 48

// Transfer carries a message, or a part of one.
type Transfer struct {
	Handle uint32
	// The first transfer of a message has an ID, which is also the tag of one that we send.
	HasID                  bool
	ID, Format             uint32
	Settled, More, Aborted bool
	Payload                []byte
}

func (*Transfer) code() uint8 { return codeTransfer }

func (t *Transfer) decode(f *codec.Fields) {
	t.Handle = f.Required()
	t.ID, t.HasID = f.Optional()
	f.Skip(1)
	t.Format, t.Settled, t.More = f.Or(0), f.Bool(), f.Bool()
	f.Skip(3)
	t.Aborted = f.Bool()
}

func (t *Transfer) encode(w *codec.Writer) {
	w.Uint(t.Handle)
	optional(w, t.ID, t.HasID)
	if t.HasID {
		w.Text(codec.Binary, []byte{byte(t.ID >> 24), byte(t.ID >> 16), byte(t.ID >> 8), byte(t.ID)})
	} else {
		w.Null()
	}
	optional(w, t.Format, t.HasID)
	w.Bool(t.Settled)
	w.Bool(t.More)
	w.Nulls(3)
	w.Bool(t.Aborted)
	w.Null()
}

// State is how a delivery has ended, or 0 if it has not.
type State uint8

// The outcomes.
const (
	Accepted State = 0x24 + iota
	Rejected
	Released
	Modified
)

// Outcome is a state and, for Rejected, its cause.
type Outcome struct {
	State State
	Error *Error
}

// Disposition states the outcome of a range of deliveries.
type Disposition struct {
	Receiver    bool // the role of the frame's sender
	First, Last uint32
	Settled     bool
	Outcome
}

func (*Disposition) code() uint8 { return codeDisposition }

func (d *Disposition) decode(f *codec.Fields) {
	d.Receiver, d.First = f.Bool(), f.Required()
	d.Last, d.Settled = f.Or(d.First), f.Bool()
	if code, list := describe(f.Next(codec.Described)); State(code) >= Accepted && State(code) <= Modified {
		details := list.Fields()
		d.Outcome = Outcome{State(code), decodeError(details.Next())}
	}
}

func (d *Disposition) encode(w *codec.Writer) {
	w.Bool(d.Receiver)
	w.Uint(d.First)
	w.Uint(d.Last)
	w.Bool(d.Settled)
	w.Describe(uint8(d.State))
	w.List(func() {
		if d.State == Rejected {
			d.Error.encode(w)
		}
	})
	w.Null()
}

// Detach ends a link.
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

func (*Detach) code() uint8 { return codeDetach }

func (d *Detach) decode(f *codec.Fields) {
	*d = Detach{f.Required(), f.Bool(), decodeError(f.Next(codec.Described))}
}

func (d *Detach) encode(w *codec.Writer) {
	w.Uint(d.Handle)
	w.Bool(d.Closed)
	d.Error.encode(w)
}
