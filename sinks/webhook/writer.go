package webhook

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

const (
	// maxBatchBytes ends a batch early. Its first event may be larger.
	maxBatchBytes = 4 << 20
	// A Write is sized to take about writeTime, which bounds what a crash repeats.
	writeTime, maxRounds = 500 * time.Millisecond, 64
	// maxProbes is how many later requests are tried, once each, before an endpoint counts as down.
	maxProbes = 7
)

// courier is an open webhook.
//
// A Write deals its events into queues by key. A queue has one request under way
// at a time, and stalls at one that is out of attempts. That request's events are
// set aside only if the endpoint shows that it takes others. Else the endpoint is
// down, and the Write ends in an outage, which leaves the events in their topic.
type courier struct {
	*webhookSink
	client   *http.Client
	outlet   flow.Outlet
	identity flow.Identity
	rounds   int         // requests that each queue should get in a Write
	answered atomic.Bool // the endpoint has accepted a request or refused its content, since the queues last stalled

	mu       sync.Mutex
	retrying int
}

// queue is the requests that are yet to be made for some keys.
type queue struct {
	requests [][]*letter
	stall    error // why the first is out of attempts
}

// settle takes requests off the front. A nil cause means that they were delivered.
func (q *queue) settle(count int, cause error) {
	for _, request := range q.requests[:count] {
		for _, l := range request {
			l.settled, l.failure = true, cause
		}
	}
	q.requests = q.requests[count:]
}

// take acts on the endpoint's verdict on the first request. A batch that is
// refused for its content is halved, so that one bad event takes no others with it.
func (q *queue) take(refusal error) {
	first := q.requests[0]
	if half := len(first) / 2; refusal != nil && half > 0 {
		q.requests = slices.Replace(q.requests, 0, 1, first[:half], first[half:])
		return
	}
	q.settle(1, refusal)
}

func (c *courier) perRequest() int { return max(c.Batch, 1) }

func (c *courier) MaxWrite() int { return max(c.rounds*c.Concurrency, 1+maxProbes) * c.perRequest() }

func (c *courier) Write(ctx context.Context, events []event.Event) error {
	start := time.Now()
	letters := make([]letter, len(events))
	for i := range events {
		letters[i] = c.letter(&events[i])
	}
	cause := c.deliver(ctx, c.deal(letters))
	undelivered := c.account(letters)
	if cause != nil {
		return flow.Outage{Cause: cause, Undelivered: undelivered}
	}
	if time.Since(start) > writeTime {
		c.rounds = max(c.rounds/2, 1)
	} else if len(events) == c.MaxWrite() {
		c.rounds = min(c.rounds*2, maxRounds)
	}
	return nil
}

// deal puts all of a key's letters in one queue.
func (c *courier) deal(letters []letter) (queues []*queue) {
	piles := make([][]*letter, min(c.Concurrency, 1+(len(letters)-1)/c.perRequest()))
	for i := range letters {
		l := &letters[i]
		if l.settled {
			continue
		}
		turn := uint64(l.event.Partition)
		if l.event.Key != nil {
			turn = xxhash.Sum64(l.event.Key)
		}
		pile := &piles[turn%uint64(len(piles))]
		*pile = append(*pile, l)
	}
	for _, pile := range piles {
		queues = append(queues, &queue{requests: c.cut(pile)})
	}
	return queues
}

// cut divides letters among requests.
func (c *courier) cut(letters []*letter) (requests [][]*letter) {
	for len(letters) > 0 {
		count, size := 1, len(letters[0].body)
		for ; count < min(len(letters), c.perRequest()); count++ {
			size += len(letters[count].body)
			if size > maxBatchBytes {
				break
			}
		}
		requests = append(requests, letters[:count])
		letters = letters[count:]
	}
	return requests
}

// deliver empties the queues, or says why the endpoint counts as down.
func (c *courier) deliver(ctx context.Context, queues []*queue) error {
	for {
		c.answered.Store(false)
		var senders sync.WaitGroup
		for _, q := range queues {
			senders.Go(func() { c.drain(ctx, q) })
		}
		senders.Wait()
		queues = slices.DeleteFunc(queues, func(q *queue) bool { return len(q.requests) == 0 })
		if len(queues) == 0 {
			return nil
		}
		if err := c.unstall(ctx, queues); err != nil {
			return err
		}
	}
}

func (c *courier) drain(ctx context.Context, q *queue) {
	for len(q.requests) > 0 {
		err := c.persist(ctx, c.parcel(q.requests[0]))
		if !isVerdict(err) {
			q.stall = err
			return
		}
		c.answered.Store(true)
		q.take(err)
	}
}

// unstall sets aside what the queues have stalled at, if the fault lies with those events.
func (c *courier) unstall(ctx context.Context, queues []*queue) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, q := range queues {
		if concernsAll(q.stall) {
			return q.stall
		}
	}
	longest := slices.MaxFunc(queues, func(a, b *queue) int { return len(a.requests) - len(b.requests) })
	if len(longest.requests) > 1 {
		return c.probe(ctx, longest, queues)
	}
	if !c.answered.Load() {
		return longest.stall
	}
	for _, q := range queues { // the endpoint has taken all the rest
		q.settle(1, q.stall)
	}
	return nil
}

// probe tries the requests behind the one at which q has stalled. Those before the first that gets
// through have failed, as they may not come after it. The other queues then get one more attempt.
func (c *courier) probe(ctx context.Context, q *queue, queues []*queue) error {
	failures := []error{q.stall}
	for _, request := range q.requests[1:min(len(q.requests), 1+maxProbes)] {
		err := c.post(ctx, c.parcel(request))
		if concernsAll(err) {
			break
		}
		if !isVerdict(err) {
			failures = append(failures, fmt.Errorf("one attempt, behind an event that was out of attempts: %w", err))
			continue
		}
		for _, failure := range failures {
			q.settle(1, failure)
		}
		q.take(err)
		return c.lastAttempts(ctx, slices.DeleteFunc(slices.Clone(queues), func(other *queue) bool { return other == q }))
	}
	return q.stall
}

func (c *courier) lastAttempts(ctx context.Context, queues []*queue) error {
	for _, q := range queues {
		switch err := c.post(ctx, c.parcel(q.requests[0])); {
		case isVerdict(err):
			q.take(err)
		case ctx.Err() != nil, concernsAll(err):
			return err
		default:
			q.settle(1, q.stall)
		}
	}
	return nil
}

// account rejects the letters that have failed, and gives each lane's from the first that is not settled.
func (c *courier) account(letters []letter) []flow.Kept {
	undelivered := map[int32]flow.Kept{}
	for i, l := range letters {
		at := c.outlet.Position(i)
		switch kept, behind := undelivered[at.Lane]; {
		case behind:
			kept.Count++
			undelivered[at.Lane] = kept
		case !l.settled:
			undelivered[at.Lane] = flow.Kept{Position: at, Count: 1}
		case l.failure != nil:
			c.outlet.Reject(*l.event, l.failure)
		}
	}
	return slices.Collect(maps.Values(undelivered))
}

func (c *courier) Commit(context.Context) ([]byte, error) { return nil, nil }

func (c *courier) Close() error {
	c.client.CloseIdleConnections()
	return nil
}
