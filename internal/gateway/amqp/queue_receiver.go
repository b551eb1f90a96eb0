package amqp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/gateway/amqp/peer"
	"github.com/weir/weir/internal/hub/queue"
)

// queueReceiver is a link on which a client works a queue.
type queueReceiver struct {
	permit  *permit
	queue   *queue.Queue
	encoder encoder
}

func (c *client) openQueueReceiver(l *peer.Link, at address) (peer.Source, error) {
	p, err := c.permit(l, at, func(g *access.Grant) (*access.Grant, error) {
		if err := g.Err(); err != nil || g.Allow(access.Listen) == nil {
			return g, err
		}
		if q, err := c.namespace(g).Queues.Get(at[0]); err != nil || g.Allow(access.Listen, q.Config().From) != nil {
			return nil, frame.Errorf(frame.Unauthorized, "a queue needs the right listen on the topic that it reads: %s", receiveAdvice)
		}
		return g, nil
	})
	if err != nil {
		return nil, err
	}
	q, err := p.namespace.Queues.Get(at[0])
	if err != nil {
		return nil, notFound(at[0], receiveAdvice)
	}
	for range l.Request.Source.Filters().Pairs() {
		return nil, frame.Errorf(frame.NotImplemented, `a link from a queue takes no filter: give the queue a "when"`)
	}
	p.watch()
	return &queueReceiver{permit: p, queue: q}, nil
}

// Pull implements peer.Source. It waits for the quota first, so that no lock runs out meanwhile.
func (t *queueReceiver) Pull(ctx context.Context, credit int, wait bool, send peer.Send) error {
	grant, err := t.permit.awaitQuota(ctx)
	if err != nil {
		return err
	}
	var timeout time.Duration
	if wait {
		timeout = time.Minute
	}
	deliveries, err := t.queue.Receive(ctx, credit, timeout)
	if err != nil {
		return err
	}
	var (
		load       access.Load
		presettled []string // sent settled
	)
	defer t.encoder.reset()
	deadline := time.Now().Add(t.queue.Config().Lock / 2) // so that the worker has at least the other half
	for len(deliveries) > 0 && err == nil {
		d := &deliveries[0]
		message := t.encoder.encode(&d.Event, d.Attempt, nil)
		if !t.permit.link.SendsSettled() {
			if err = send(message, d.Receipt, deadline); errors.Is(err, peer.ErrUnsent) {
				break // after any other failure, the receipt comes back to Settle
			}
		} else if err = send(message, "", deadline); err != nil {
			break
		} else {
			presettled = append(presettled, d.Receipt)
		}
		load.Add(d.Size())
		deliveries = deliveries[1:]
	}
	if errors.Is(err, peer.ErrUnsent) {
		err = nil
	}
	if grant.Sent(load); len(presettled) > 0 {
		_, ackErr := t.queue.Ack(presettled)
		err = cmp.Or(ackErr, err)
	}
	if len(deliveries) > 0 {
		err = cmp.Or(t.queue.Unreceive(deliveries), err)
	}
	return err
}

// Settle implements peer.Settler. Neighbours with the same outcome share a sync.
func (t *queueReceiver) Settle(settlements []peer.Settlement) (errs []error) {
	for len(settlements) > 0 {
		outcome := settlements[0].Outcome
		var receipts []string
		for len(settlements) > 0 && settlements[0].Outcome == outcome && len(receipts) < queue.MaxReceive {
			receipts, settlements = append(receipts, settlements[0].Receipt), settlements[1:]
		}
		lost, err := t.apply(outcome, receipts)
		for _, receipt := range receipts {
			if slices.Contains(lost, receipt) {
				errs = append(errs, frame.Errorf(lockLost, "the lock on the event has run out, and another may have been given it"))
			} else {
				errs = append(errs, err)
			}
		}
	}
	return errs
}

func (t *queueReceiver) apply(outcome frame.Outcome, receipts []string) (lost []string, err error) {
	switch outcome.State {
	case frame.Accepted:
		return t.queue.Ack(receipts)
	case frame.Rejected:
		cause := cmp.Or(outcome.Error, &frame.Error{})
		return t.queue.Reject(receipts, cmp.Or(cause.Description, string(cause.Condition)))
	case frame.Released, frame.Modified:
		return t.queue.Nack(receipts, 0, "")
	}
	return t.queue.Nack(receipts, 0, "the receiver went away")
}

// Close implements peer.Source.
func (t *queueReceiver) Close() { t.permit.Close() }
