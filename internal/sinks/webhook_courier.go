package sinks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/wake"
)

const (
	maxBackoff    = time.Minute
	maxRetryAfter = time.Hour
	// maxBatchBytes ends a batch early. Its first event may be larger.
	maxBatchBytes = 4 << 20
	// A Write is sized to take about writeTime, which bounds what a crash repeats.
	writeTime, maxRounds = 500 * time.Millisecond, 64
	// Of a reply, maxReply bytes are read, so that the connection can be used again.
	maxReply, maxQuoted = 64 << 10, 200
)

// courier is an open webhook.
//
// A Write deals its events into queues by key, and returns once each has been
// accepted or rejected. A queue has one request under way at a time, so no
// event overtakes an earlier one of its key.
type courier struct {
	*webhookSink
	client   *http.Client
	outlet   flow.Outlet
	identity flow.Identity
	rounds   int // requests that each queue should get in a Write

	mu         sync.Mutex // guards the outlet, and what follows
	quietUntil time.Time  // from Retry-After, which speaks for the whole endpoint
	retrying   int
}

func (c *courier) perRequest() int { return max(c.Batch, 1) }

func (c *courier) MaxWrite() int { return c.rounds * c.Concurrency * c.perRequest() }

func (c *courier) Write(ctx context.Context, events []event.Event) error {
	start := time.Now()
	queues := make([][]letter, min(c.Concurrency, 1+(len(events)-1)/c.perRequest()))
	for i := range events {
		e := &events[i]
		l, err := c.letter(e)
		if err != nil {
			c.outlet.Reject(*e, err)
			continue
		}
		turn := uint64(e.Partition)
		if e.Key != nil {
			turn = xxhash.Sum64(e.Key)
		}
		queue := &queues[turn%uint64(len(queues))]
		*queue = append(*queue, l)
	}
	var senders errgroup.Group
	for _, queue := range queues {
		senders.Go(func() error { return c.drain(ctx, queue) })
	}
	err := senders.Wait()
	if time.Since(start) > writeTime {
		c.rounds = max(c.rounds/2, 1)
	} else if len(events) == c.MaxWrite() {
		c.rounds = min(c.rounds*2, maxRounds)
	}
	return err
}

func (c *courier) drain(ctx context.Context, queue []letter) error {
	for len(queue) > 0 {
		count, size := 1, len(queue[0].body)
		for ; count < min(len(queue), c.perRequest()); count++ {
			if size += len(queue[count].body); size > maxBatchBytes {
				break
			}
		}
		if err := c.deliver(ctx, queue[:count]); err != nil {
			return err
		}
		queue = queue[count:]
	}
	return nil
}

// deliver fails only when ctx is done. A batch that is refused for its content
// is halved, so that one bad event takes no others with it.
func (c *courier) deliver(ctx context.Context, letters []letter) error {
	err := c.persist(ctx, c.parcel(letters))
	switch half := len(letters) / 2; {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case half > 0 && hopeless(err):
		return errors.Join(c.deliver(ctx, letters[:half]), c.deliver(ctx, letters[half:]))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range letters {
		c.outlet.Reject(*l.event, err)
	}
	return nil
}

func (c *courier) persist(ctx context.Context, p parcel) error {
	backoff, next := c.Backoff, time.Now()
	for attempt := 1; ; attempt++ {
		if err := c.await(ctx, next); err != nil {
			return err
		}
		err := c.post(ctx, p)
		switch {
		case err == nil || hopeless(err) || ctx.Err() != nil:
			return err
		case attempt == c.Attempts:
			c.outlet.Logger().Warn("out of attempts", "attempts", attempt, "cause", err)
			return fmt.Errorf("attempt %d of %[1]d: %w", attempt, err)
		case attempt == 1:
			c.countRetrying(+1, err)
			defer c.countRetrying(-1, nil)
		}
		c.outlet.Trouble(err)
		next = time.Now().Add(backoff - rand.N(backoff/4+1))
		backoff = min(2*backoff, maxBackoff)
	}
}

func (c *courier) countRetrying(change int, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retrying == 0 {
		c.outlet.Logger().Warn("trying again", "cause", cause)
	}
	if c.retrying += change; c.retrying == 0 {
		c.outlet.Trouble(nil)
	}
}

// await returns once it is both next and the end of the quiet, which may move meanwhile.
func (c *courier) await(ctx context.Context, next time.Time) error {
	for {
		c.mu.Lock()
		wait := max(time.Until(next), time.Until(c.quietUntil))
		c.mu.Unlock()
		if wait <= 0 {
			return ctx.Err()
		}
		if err := wake.After(ctx, wait); err != nil {
			return err
		}
	}
}

// post makes one attempt. Its error names no more of the URL than the host, as paths hold tokens too.
func (c *courier) post(ctx context.Context, p parcel) error {
	request, err := c.request(ctx, p)
	if err != nil {
		return err
	}
	response, err := c.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if failure.Timeout() {
			return fmt.Errorf("%s did not answer within %s", c.address.Host, c.Timeout)
		}
		err = failure.Err
	}
	if err != nil {
		return fmt.Errorf("posting to %s: %w", c.address.Host, err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // the status says all that counts
	if response.StatusCode/100 == 2 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if until := time.Now().Add(retryAfter(response.Header.Get("Retry-After"))); until.After(c.quietUntil) {
		c.quietUntil = until
	}
	said := string(reply)
	if target := c.address.RequestURI(); target != "/" { // error pages like to quote it
		said = strings.NewReplacer(target, "/…", cmp.Or(strings.TrimPrefix(c.address.Path, "/"), target), "…").Replace(said)
	}
	return refusal{c.address.Host, response.StatusCode, strings.TrimSpace(said)}
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	at, _ := http.ParseTime(header)
	return max(0, min(time.Until(at), maxRetryAfter))
}

// refusal is a reply other than 2xx.
type refusal struct {
	host   string
	status int
	said   string
}

func (r refusal) Error() string {
	text := fmt.Sprintf("%s answered %d %s", r.host, r.status, http.StatusText(r.status))
	if r.said == "" || len(r.said) > maxQuoted { // to cut it might leave a piece of a secret
		return text
	}
	return fmt.Sprintf("%s: %q", text, r.said)
}

// hopeless reports whether the content was refused. Any other refusal may be mended at the far side.
func hopeless(err error) bool {
	r, _ := errors.AsType[refusal](err)
	return slices.Contains([]int{
		http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
	}, r.status)
}

func (c *courier) Commit(context.Context) ([]byte, error) { return nil, nil }

func (c *courier) Close() error {
	c.client.CloseIdleConnections()
	return nil
}
