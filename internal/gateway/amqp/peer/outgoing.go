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
	link   *Link
	source Source

	draining  bool
	interrupt context.CancelFunc // ends the wait of a Pull
	credited  chan struct{}
	sent      int // during this Pull

	awaited    int // deliveries that have a receipt, and that the source has yet to settle
	decided    []decided
	hasDecided chan struct{}
}

func (l *Link) openSource() (start func(), err error) {
	source, err := l.session.conn.host.Source(l)
	return func() {
		l.out = &outgoing{
			link: l, source: source, interrupt: func() {},
			credited: make(chan struct{}, 1), hasDecided: make(chan struct{}, 1),
		}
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
	for o.link.ctx.Err() == nil {
		if pulled, err := o.pull(); err != nil {
			o.link.Detach(err)
		} else if !pulled {
			o.link.await(o.credited)
		}
	}
}

// grant applies the credit that the client has given. It needs mu.
func (o *outgoing) grant(f *frame.Flow) {
	o.link.credit, o.draining = left(f.Credit, f.DeliveryCount, o.link.deliveryCount), f.Drain
	if o.draining && o.link.credit == 0 {
		o.drained()
	}
	if o.draining || o.link.credit == 0 {
		o.interrupt()
	}
	wake.Up(o.credited)
}

// drained uses up the credit, and says so. It needs mu.
func (o *outgoing) drained() {
	o.link.deliveryCount += uint32(o.link.credit)
	o.link.credit, o.draining = 0, false
	o.link.sendFlow(true)
}

// pull asks the source once, if the link can send.
func (o *outgoing) pull() (pulled bool, err error) {
	ctx, cancel := context.WithCancel(o.link.ctx)
	defer cancel()
	var (
		credit   int
		draining bool
	)
	o.link.session.conn.locked(func() {
		credit, draining = int(min(o.link.credit, int64(MaxUnsettled-o.awaited))), o.draining
		o.sent = 0
		if !draining {
			o.interrupt = cancel
		}
	})
	if credit > 0 {
		err := o.source.Pull(ctx, credit, !draining, o.send)
		if err != nil && o.link.ctx.Err() == nil && !errors.Is(err, context.Canceled) {
			return true, err
		}
	}
	o.link.session.conn.locked(func() {
		sourceIsEmpty := draining && o.sent == 0
		cannotSendMore := o.link.credit == 0 || sourceIsEmpty
		if o.link.ctx.Err() == nil && o.draining && cannotSendMore {
			o.drained()
		}
	})
	return credit > 0, nil
}

func (o *outgoing) send(payload []byte, receipt string, by time.Time) error {
	s, c := o.link.session, o.link.session.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	settled := receipt == "" && o.link.Request.SendMode != frame.SendUnsettled
	t := frame.Transfer{Handle: o.link.Request.Handle, HasID: true, Settled: settled}
	if !by.IsZero() {
		hasRoom := o.awaitRoom()
		if !hasRoom || o.link.credit == 0 || time.Now().After(by) {
			return ErrUnsent
		}
	}
	if !o.awaitCredit() {
		o.orphan(receipt)
		return errEnded
	}
	t.ID = s.nextDelivery
	s.nextDelivery++
	s.sending = o.link
	o.link.credit--
	o.link.deliveryCount++
	o.sent++
	if receipt != "" {
		s.unsettled[t.ID] = unsettled{o, receipt}
		o.awaited++
	}
	for {
		size := min(len(payload), c.maxFrame-frame.TransferOverhead)
		t.Payload, t.More = payload[:size], size < len(payload)
		payload = payload[size:]
		s.nextOutgoing++
		s.window--
		s.queue(&t)
		if !t.More || !o.awaitRoom() {
			break
		}
		t.HasID = false
	}
	s.sending = nil
	if !t.HasID || t.More { // only a message of several frames can have kept another link waiting
		c.room.Broadcast()
	}
	if t.More {
		return errEnded
	}
	return nil
}

// awaitCredit waits until a message can begin. It needs mu, and lets go of it meanwhile.
func (o *outgoing) awaitCredit() bool {
	mu := &o.link.session.conn.mu
	for o.awaitRoom() {
		if o.link.credit > 0 {
			return true
		}
		// The client has taken back credit that the source was told of.
		mu.Unlock()
		o.link.await(o.credited)
		mu.Lock()
	}
	return false
}

// awaitRoom waits until a frame can be queued. It needs mu.
func (o *outgoing) awaitRoom() bool {
	s, c := o.link.session, o.link.session.conn
	for o.link.ctx.Err() == nil {
		sessionIsFree := s.sending == nil || s.sending == o.link
		if s.window > 0 && len(c.out.Bytes) < writeAhead && sessionIsFree {
			return true
		}
		c.room.Wait()
	}
	return false
}
