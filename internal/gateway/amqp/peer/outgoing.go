package peer

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/wake"
)

var errEnded = errors.New("the link has ended")

// outgoing is a link on which the client receives.
//
// The client's max-message-size is left for it to enforce: Azure's SDK for
// Python names one that a message of the largest size outgrows with its annotations.
type outgoing struct {
	*Link
	source Source

	draining  bool
	interrupt context.CancelFunc // ends the wait of a Pull
	credited  chan struct{}
	sent      int // during this Pull

	awaited int // deliveries that have a receipt, and that the source has yet to settle
	decided []decided
	decides chan struct{}
}

func (l *Link) openSource() (start func(), err error) {
	source, err := l.session.conn.host.Source(l)
	return func() {
		l.out = &outgoing{Link: l, source: source, interrupt: func() {}, credited: make(chan struct{}, 1), decides: make(chan struct{}, 1)}
		l.run(l.out.serve)
	}, err
}

// SendsSettled reports whether the client has asked never to be asked for an outcome.
func (l *Link) SendsSettled() bool { return l.Request.SendMode == frame.SendSettled }

func (o *outgoing) serve() {
	defer o.source.Close()
	if settler, ok := o.source.(Settler); ok {
		defer o.startSettling(settler)()
	}
	for o.ctx.Err() == nil {
		if pulled, err := o.pull(); err != nil {
			o.Detach(err)
		} else if !pulled {
			o.await(o.credited)
		}
	}
}

// grant takes the client's word on credit. It needs mu.
func (o *outgoing) grant(f *frame.Flow) {
	o.credit, o.draining = left(f.Credit, f.DeliveryCount, o.deliveryCount), f.Drain
	if o.draining && o.credit == 0 {
		o.drained()
	}
	if o.draining || o.credit == 0 {
		o.interrupt()
	}
	wake.Up(o.credited)
}

// drained uses up the credit, and says so. It needs mu.
func (o *outgoing) drained() {
	o.deliveryCount += uint32(o.credit)
	o.credit, o.draining = 0, false
	o.sendFlow(true)
}

// pull asks the source once, if the link can send.
func (o *outgoing) pull() (pulled bool, err error) {
	ctx, cancel := context.WithCancel(o.ctx)
	defer cancel()
	var (
		credit   int
		draining bool
	)
	o.session.conn.locked(func() {
		credit, draining = int(min(o.credit, int64(MaxUnsettled-o.awaited))), o.draining
		if o.sent = 0; !draining {
			o.interrupt = cancel
		}
	})
	if credit > 0 {
		err := o.source.Pull(ctx, credit, !draining, o.send)
		if err != nil && o.ctx.Err() == nil && !errors.Is(err, context.Canceled) {
			return true, err
		}
	}
	o.session.conn.locked(func() {
		if o.ctx.Err() == nil && o.draining && (o.credit == 0 || draining && o.sent == 0) {
			o.drained()
		}
	})
	return credit > 0, nil
}

func (o *outgoing) send(payload []byte, receipt string, by time.Time) error {
	s, c := o.session, o.session.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	t := frame.Transfer{Handle: o.Request.Handle, HasID: true, Settled: receipt == "" && o.Request.SendMode != frame.SendUnsettled}
	if !by.IsZero() && (!o.awaitRoom() || o.credit == 0 || time.Now().After(by)) {
		return ErrUnsent
	}
	if !o.awaitTurn() {
		o.orphan(receipt)
		return errEnded
	}
	t.ID, s.nextDelivery, s.sending = s.nextDelivery, s.nextDelivery+1, o.Link
	o.credit, o.deliveryCount, o.sent = o.credit-1, o.deliveryCount+1, o.sent+1
	if receipt != "" {
		s.unsettled[t.ID] = unsettled{o, receipt}
		o.awaited++
	}
	for {
		size := min(len(payload), c.maxFrame-frame.TransferOverhead)
		t.Payload, payload, t.More = payload[:size], payload[size:], size < len(payload)
		s.nextOutgoing, s.window = s.nextOutgoing+1, s.window-1
		if s.queue(&t); !t.More || !o.awaitRoom() {
			break
		}
		t.HasID = false
	}
	if s.sending = nil; !t.HasID || t.More { // only then can another have come to wait for its turn
		c.room.Broadcast()
	}
	if t.More {
		return errEnded
	}
	return nil
}

// awaitTurn waits until a message can begin. It needs mu, and lets go of it meanwhile.
func (o *outgoing) awaitTurn() bool {
	mu := &o.session.conn.mu
	for o.awaitRoom() {
		if o.credit > 0 {
			return true
		}
		// The client has taken back credit that the source was told of.
		mu.Unlock()
		o.await(o.credited)
		mu.Lock()
	}
	return false
}

// awaitRoom waits until a frame can be queued. It needs mu.
func (o *outgoing) awaitRoom() bool {
	s, c := o.session, o.session.conn
	for o.ctx.Err() == nil {
		if s.window > 0 && len(c.out.Bytes) < writeAhead && (s.sending == nil || s.sending == o.Link) {
			return true
		}
		c.room.Wait()
	}
	return false
}
