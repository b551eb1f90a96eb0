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

// queueReceiver is a link on which a client receives and settles the events of a queue.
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
			return nil, frame.Errorf(frame.Unauthorized,
				"a queue needs the right listen on the topic that it reads: %s", receiveAdvice)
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
func (r *queueReceiver) Pull(ctx context.Context, credit int, wait bool, send peer.Send) error {
	grant, err := r.permit.awaitQuota(ctx)
	if err != nil {
		return err
	}
	var timeout time.Duration
	if wait {
		timeout = time.Minute
	}
	deliveries, err := r.queue.Receive(ctx, credit, timeout)
	if err != nil {
		return err
	}
	var (
		load       access.Load
		presettled []string // sent settled
	)
	defer r.encoder.reset()
	deadline := time.Now().Add(r.queue.Config().Lock / 2) // so that the worker has at least the other half
	for len(deliveries) > 0 && err == nil {
		d := &deliveries[0]
		message := r.encoder.encode(&d.Event, d.Attempt, nil)
		if r.permit.link.SendsSettled() {
			err = send(message, "", deadline)
			if err != nil {
				break
			}
			presettled = append(presettled, d.Receipt)
		} else {
			err = send(message, d.Receipt, deadline)
			if errors.Is(err, peer.ErrUnsent) {
				break // after any other failure, the receipt comes back to Settle
			}
		}
		load.Add(d.Size())
		deliveries = deliveries[1:]
	}
	if errors.Is(err, peer.ErrUnsent) {
		err = nil
	}
	grant.Sent(load)
	if len(presettled) > 0 {
		_, ackErr := r.queue.Ack(presettled)
		err = cmp.Or(ackErr, err)
	}
	if len(deliveries) > 0 {
		err = cmp.Or(r.queue.Unreceive(deliveries), err)
	}
	return err
}

// Settle implements peer.Settler. Neighbours with the same outcome share a sync.
func (r *queueReceiver) Settle(settlements []peer.Settlement) (errs []error) {
	for len(settlements) > 0 {
		outcome := settlements[0].Outcome
		var receipts []string
		for len(settlements) > 0 && settlements[0].Outcome == outcome && len(receipts) < queue.MaxReceive {
			receipts = append(receipts, settlements[0].Receipt)
			settlements = settlements[1:]
		}
		lost, err := r.apply(outcome, receipts)
		for _, receipt := range receipts {
			if slices.Contains(lost, receipt) {
				errs = append(errs, frame.Errorf(lockLost,
					"the lock on the event has run out, and another may have been given it"))
			} else {
				errs = append(errs, err)
			}
		}
	}
	return errs
}

func (r *queueReceiver) apply(outcome frame.Outcome, receipts []string) (lost []string, err error) {
	switch outcome.State {
	case frame.Accepted:
		return r.queue.Ack(receipts)
	case frame.Rejected:
		cause := cmp.Or(outcome.Error, &frame.Error{})
		return r.queue.Reject(receipts, cmp.Or(cause.Description, string(cause.Condition)))
	case frame.Released, frame.Modified:
		return r.queue.Nack(receipts, 0, "")
	}
	return r.queue.Nack(receipts, 0, "the receiver went away")
}

// Close implements peer.Source.
func (r *queueReceiver) Close() { r.permit.Close() }
