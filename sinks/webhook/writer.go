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

// writer is an open webhook.
//
// A Write sorts its events into queues by key. A queue has one request under way
// at a time, and stalls at one that is out of attempts. That request's events are
// set aside only if the endpoint shows that it takes others. Else the endpoint is
// down, and the Write ends in an outage, which leaves the events in their topic.
type writer struct {
	sink     *sink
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
	requests [][]*message
	stall    error // why the first is out of attempts
}

// settle takes the first request off the queue. A nil cause means that it was delivered.
func (q *queue) settle(cause error) {
	for _, m := range q.requests[0] {
		m.settled, m.failure = true, cause
	}
	q.requests = q.requests[1:]
}

// handleReply acts on the endpoint's final reply to the first request. A batch that is
// refused for its content is halved, so that one bad event takes no others with it.
func (q *queue) handleReply(refusal error) {
	first := q.requests[0]
	if half := len(first) / 2; refusal != nil && half > 0 {
		q.requests = slices.Replace(q.requests, 0, 1, first[:half], first[half:])
		return
	}
	q.settle(refusal)
}

func (w *writer) perRequest() int { return max(w.sink.settings.Batch, 1) }

func (w *writer) MaxWrite() int {
	return max(w.rounds*w.sink.settings.Concurrency, 1+maxProbes) * w.perRequest()
}

func (w *writer) Write(ctx context.Context, events []event.Event) error {
	start := time.Now()
	messages := make([]message, len(events))
	for i := range events {
		messages[i] = w.newMessage(&events[i])
	}
	cause := w.deliver(ctx, w.queueByKey(messages))
	undelivered := w.reportOutcomes(messages)
	if cause != nil {
		return flow.Outage{Cause: cause, Undelivered: undelivered}
	}
	if time.Since(start) > writeTime {
		w.rounds = max(w.rounds/2, 1)
	} else if len(events) == w.MaxWrite() {
		w.rounds = min(w.rounds*2, maxRounds)
	}
	return nil
}

// queueByKey puts all of a key's messages in one queue.
func (w *writer) queueByKey(messages []message) (queues []*queue) {
	groups := make([][]*message, min(w.sink.settings.Concurrency, 1+(len(messages)-1)/w.perRequest()))
	for i := range messages {
		m := &messages[i]
		if m.settled {
			continue
		}
		hash := uint64(m.event.Partition)
		if m.event.Key != nil {
			hash = xxhash.Sum64(m.event.Key)
		}
		group := &groups[hash%uint64(len(groups))]
		*group = append(*group, m)
	}
	for _, group := range groups {
		queues = append(queues, &queue{requests: w.splitRequests(group)})
	}
	return queues
}

// splitRequests divides messages among requests.
func (w *writer) splitRequests(messages []*message) (requests [][]*message) {
	for len(messages) > 0 {
		count, size := 1, len(messages[0].payload.body)
		for ; count < min(len(messages), w.perRequest()); count++ {
			size += len(messages[count].payload.body)
			if size > maxBatchBytes {
				break
			}
		}
		requests = append(requests, messages[:count])
		messages = messages[count:]
	}
	return requests
}

// deliver empties the queues, or says why the endpoint counts as down.
func (w *writer) deliver(ctx context.Context, queues []*queue) error {
	for {
		w.answered.Store(false)
		var senders sync.WaitGroup
		for _, q := range queues {
			senders.Go(func() { w.drain(ctx, q) })
		}
		senders.Wait()
		queues = slices.DeleteFunc(queues, func(q *queue) bool { return len(q.requests) == 0 })
		if len(queues) == 0 {
			return nil
		}
		if err := w.unstall(ctx, queues); err != nil {
			return err
		}
	}
}

func (w *writer) drain(ctx context.Context, q *queue) {
	for len(q.requests) > 0 {
		err := w.postWithRetries(ctx, w.payloadOf(q.requests[0]))
		if !isFinal(err) {
			q.stall = err
			return
		}
		w.answered.Store(true)
		q.handleReply(err)
	}
}

// unstall sets aside what the queues have stalled at, if the fault lies with those events.
func (w *writer) unstall(ctx context.Context, queues []*queue) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, q := range queues {
		if isEndpointFault(q.stall) {
			return q.stall
		}
	}
	longest := slices.MaxFunc(queues, func(a, b *queue) int { return len(a.requests) - len(b.requests) })
	if len(longest.requests) > 1 {
		return w.probe(ctx, longest, queues)
	}
	if !w.answered.Load() {
		return longest.stall
	}
	for _, q := range queues { // the endpoint has taken all the rest
		q.settle(q.stall)
	}
	return nil
}

// probe tries the requests behind the one at which q has stalled, to tell bad events from an outage.
// If one gets through, those before it have failed for good, since to send them later would break their
// key's order. The other queues then get one more attempt.
func (w *writer) probe(ctx context.Context, q *queue, queues []*queue) error {
	failures := []error{q.stall}
	for _, request := range q.requests[1:min(len(q.requests), 1+maxProbes)] {
		err := w.post(ctx, w.payloadOf(request))
		if isEndpointFault(err) {
			break
		}
		if !isFinal(err) {
			failures = append(failures, fmt.Errorf("one attempt, behind an event that was out of attempts: %w", err))
			continue
		}
		for _, failure := range failures {
			q.settle(failure)
		}
		q.handleReply(err)
		return w.lastAttempts(ctx, slices.DeleteFunc(slices.Clone(queues), func(other *queue) bool { return other == q }))
	}
	return q.stall
}

func (w *writer) lastAttempts(ctx context.Context, queues []*queue) error {
	for _, q := range queues {
		switch err := w.post(ctx, w.payloadOf(q.requests[0])); {
		case isFinal(err):
			q.handleReply(err)
		case ctx.Err() != nil, isEndpointFault(err):
			return err
		default:
			q.settle(q.stall)
		}
	}
	return nil
}

// reportOutcomes rejects the messages that have failed. For each lane, it gives
// the events from the first unsettled one on, which are to be written again.
func (w *writer) reportOutcomes(messages []message) []flow.Kept {
	undelivered := map[int32]flow.Kept{}
	for i, m := range messages {
		at := w.outlet.Position(i)
		switch kept, behind := undelivered[at.Lane]; {
		case behind:
			kept.Count++
			undelivered[at.Lane] = kept
		case !m.settled:
			undelivered[at.Lane] = flow.Kept{Position: at, Count: 1}
		case m.failure != nil:
			w.outlet.Reject(*m.event, m.failure)
		}
	}
	return slices.Collect(maps.Values(undelivered))
}

func (w *writer) Commit(context.Context) ([]byte, error) { return nil, nil }

func (w *writer) Close() error {
	w.client.CloseIdleConnections()
	return nil
}
