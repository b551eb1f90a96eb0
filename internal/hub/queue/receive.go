package queue

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/spelling"
)

// Delivery is an event that is locked for its receiver. Its bytes must not be changed.
type Delivery struct {
	event.Event
	Receipt     string
	Attempt     int // from 1
	LockedUntil event.Time
}

// Receive locks and gives up to limit events (MaxReceive at most), oldest first.
// If none is ready it waits for one, and gives none when the wait is over.
func (q *Queue) Receive(ctx context.Context, limit int, wait time.Duration) ([]Delivery, error) {
	if limit < 1 {
		return nil, fmt.Errorf("%w: a receive takes at least one event, not %d", hub.ErrInvalid, limit)
	}
	published, stop := q.log.Watch(q.Config().From)
	defer stop()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for ctx.Err() == nil {
		var (
			deliveries []Delivery
			more       bool
			changed    <-chan struct{}
			due        <-chan time.Time
		)
		err := q.change(func() (err error) {
			// What has been locked is handed out even after an error, which the next call will meet again.
			deliveries, more, err = q.receive(min(limit, MaxReceive))
			if len(deliveries) > 0 {
				return nil
			}
			changed = q.changed
			if q.timed.Len() > 0 {
				due = time.After(time.Duration(q.timed.messages[0].due - q.now()))
			}
			return err
		})
		switch {
		case err != nil:
			return nil, err
		case len(deliveries) > 0 || !more && wait <= 0:
			return deliveries, nil
		case more:
			continue
		}
		select {
		case <-published:
		case <-changed:
		case <-due:
		case <-ctx.Done():
		case <-timeout.C:
			return nil, nil
		case <-q.env.Closing:
			return nil, hub.ErrClosed
		}
	}
	return nil, ctx.Err()
}

// receive is one step under the lock. It reports whether another might find more at once.
func (q *Queue) receive(limit int) (deliveries []Delivery, more bool, err error) {
	// Trouble with one event, or a full disk, does not hold up those that are ready.
	expireErr := q.expireLocks()
	more, readErr := q.take(limit)
	if expireErr == nil && len(q.dead) > 0 {
		more, expireErr = true, q.expireLocks()
	}
	for size := 0; q.ready.Len() > 0 && len(deliveries) < limit && size < MaxReceiveBytes; {
		m := q.ready.messages[0]
		e, err := q.eventOf(m)
		if err != nil {
			return deliveries, false, err
		}
		if e == nil {
			q.counts.Expired++
			q.remove(m)
			more = true
			if len(q.unsaved) >= takeStep+MaxReceive {
				break
			}
			continue
		}
		m.attempts++
		m.nonce = rand.Uint64() | 1
		q.lock(m)
		q.counts.Delivered++
		deliveries = append(deliveries, Delivery{
			Event: *q.original(e), Receipt: m.receipt(), Attempt: m.attempts,
			LockedUntil: q.env.Clock.OnWall(m.due),
		})
		size += e.Size()
	}
	return deliveries, more, cmp.Or(readErr, expireErr)
}

func (q *Queue) lock(m *message) {
	m.due = q.now().Add(q.config.Lock)
	q.markUnsaved(m)
	m.move(&q.timed)
	if m.index == 0 {
		q.wake() // waiting receivers must set their timers earlier
	}
}

// receiptSize is that of a message's id and nonce.
const receiptSize = 26

func (m *message) receipt() string {
	return base64.RawURLEncoding.EncodeToString(m.id.append(make(layout.Key, 0, receiptSize)).U64(m.nonce))
}

// locked finds the message whose lock a receipt stands for, or gives nil.
func (q *Queue) locked(receipt string, now event.Time) *message {
	raw, err := base64.RawURLEncoding.DecodeString(receipt)
	if err != nil || len(raw) != receiptSize {
		return nil
	}
	f := layout.Fields(raw)
	if m := q.messages[readMessageID(&f)]; m != nil && m.nonce != 0 && m.nonce == f.U64() && now < m.due {
		return m
	}
	return nil
}

// withLocks applies do to the message of each receipt that still holds its lock, and gives the others.
func (q *Queue) withLocks(receipts []string, do func(*message)) (lost []string, err error) {
	if len(receipts) > MaxReceive {
		return nil, fmt.Errorf("%w: one call takes %d receipts, and this has %d",
			hub.ErrTooLarge, MaxReceive, len(receipts))
	}
	err = q.change(func() error {
		now := q.now()
		for _, receipt := range receipts {
			if m := q.locked(receipt, now); m != nil {
				do(m)
			} else {
				lost = append(lost, receipt)
			}
		}
		if len(q.dead) > 0 {
			_ = q.expireLocks() // the call has done its part, and the next sweep tries again and reports
		}
		return nil
	})
	return lost, err
}

// Ack settles events for good. Lost lists the receipts that hold no lock,
// because it ran out, was used or never was; the others take effect.
func (q *Queue) Ack(receipts []string) (lost []string, err error) {
	return q.withLocks(receipts, func(m *message) {
		q.counts.Acked++
		q.remove(m)
	})
}

// Nack gives events back, to be delivered again after a delay. One that has had
// its last attempt goes to the failed topic at once, with the reason, which may be empty. Lost is as for Ack.
func (q *Queue) Nack(receipts []string, delay time.Duration, reason string) (lost []string, err error) {
	if delay < 0 || delay > MaxDelay {
		return nil, fmt.Errorf("%w: a delay lasts from 0 to %d days, not %v",
			hub.ErrInvalid, MaxDelay/(24*time.Hour), delay)
	}
	return q.giveBack(receipts, delay, cmp.Or(reason, "the receiver gave it back"), false)
}

// Reject sends events to the failed topic at once, whatever attempts they have left. The rest is as for Nack.
func (q *Queue) Reject(receipts []string, reason string) (lost []string, err error) {
	return q.giveBack(receipts, 0, cmp.Or(reason, "the receiver rejected it"), true)
}

func (q *Queue) giveBack(receipts []string, delay time.Duration, reason string, rejected bool) (lost []string, err error) {
	reason = spelling.Shorten(reason, maxReason)
	return q.withLocks(receipts, func(m *message) {
		m.reason, m.rejected = reason, rejected
		q.unlock(m, delay)
	})
}

// Unreceive gives back events that never reached their receiver, and with them their attempts.
func (q *Queue) Unreceive(deliveries []Delivery) error {
	receipts := make([]string, len(deliveries))
	for i := range deliveries {
		receipts[i] = deliveries[i].Receipt
	}
	_, err := q.withLocks(receipts, func(m *message) {
		m.attempts--
		q.unlock(m, 0)
	})
	return err
}

func (q *Queue) unlock(m *message, delay time.Duration) {
	m.nonce, m.due = 0, 0
	if delay > 0 {
		m.due = q.now().Add(delay)
	}
	q.markUnsaved(m)
	q.schedule(m)
	q.wake()
}

// Renew starts the locks afresh. The receipts stay the same, and hold at least until the time returned. Lost is as
// for Ack.
func (q *Queue) Renew(receipts []string) (until event.Time, lost []string, err error) {
	until = q.env.Clock.OnWall(q.now().Add(q.Config().Lock))
	lost, err = q.withLocks(receipts, q.lock)
	return until, lost, err
}
