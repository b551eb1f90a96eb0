package peer

import (
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/wake"
)

// unsettled is a delivery whose outcome the client has yet to give.
type unsettled struct {
	link    *outgoing
	receipt string
}

// decided is a delivery whose outcome the source has yet to hear.
type decided struct {
	settlement Settlement
	id         uint32
	confirm    bool // the client waits to be told that it has taken effect
}

func (s *session) disposition(d *frame.Disposition) {
	hasOutcome := d.State != 0 || d.Settled
	if !d.Receiver || !hasOutcome {
		return
	}
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if d.State == 0 {
		d.State = frame.Released
	}
	ids := s.unsettledIn(d.First, d.Last-d.First)
	for _, id := range ids {
		u := s.unsettled[id]
		delete(s.unsettled, id)
		u.link.decided = append(u.link.decided, decided{Settlement{u.receipt, d.Outcome}, id, !d.Settled})
		wake.Up(u.link.hasDecided)
	}
	if len(ids) == 0 && !d.Settled { // they had no receipts, so nothing is left to do
		s.queue(&frame.Disposition{First: d.First, Last: d.Last, Settled: true, Outcome: frame.Outcome{State: d.State}})
	}
}

// unsettledIn takes no longer than the range or the deliveries, whichever are fewer.
func (s *session) unsettledIn(first, span uint32) (ids []uint32) {
	if int64(span) >= int64(len(s.unsettled)) {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(s.unsettled)), func(id uint32) bool { return id-first > span })
	}
	for i := range span + 1 {
		if _, ok := s.unsettled[first+i]; ok {
			ids = append(ids, first+i)
		}
	}
	return ids
}

// orphan gives a receipt no outcome, as its link has ended. It needs mu.
func (o *outgoing) orphan(receipt string) {
	if receipt != "" {
		o.decided = append(o.decided, decided{settlement: Settlement{Receipt: receipt}})
	}
}

// startSettling hands outcomes to the source. finish, which follows the last Pull, hands over all that is left.
func (o *outgoing) startSettling(settler Settler) (finish func()) {
	s, c := o.link.session, o.link.session.conn
	var settling sync.WaitGroup
	settling.Go(func() {
		for o.link.await(o.hasDecided) {
			c.guard(func() { o.settle(settler) })
		}
	})
	return func() {
		o.link.cancel()
		settling.Wait()
		c.locked(func() {
			for id, u := range s.unsettled {
				if u.link == o {
					delete(s.unsettled, id)
					o.orphan(u.receipt)
				}
			}
		})
		o.settle(settler)
	}
}

func (o *outgoing) settle(settler Settler) {
	c := o.link.session.conn
	var all []decided
	c.locked(func() { all, o.decided = o.decided, nil })
	if len(all) == 0 {
		return
	}
	settlements := make([]Settlement, len(all))
	for i := range all {
		settlements[i] = all[i].settlement
	}
	for i, err := range settler.Settle(settlements) {
		all[i].settlement.Error = nil
		if err != nil {
			all[i].settlement.Outcome = frame.Outcome{State: frame.Rejected, Error: c.host.Explain(err)}
		}
	}
	c.locked(func() {
		for _, d := range all {
			if d.confirm {
				o.link.session.queue(&frame.Disposition{
					First: d.id, Last: d.id, Settled: true, Outcome: d.settlement.Outcome,
				})
			}
		}
		o.awaited -= len(all)
		wake.Up(o.credited)
	})
}
