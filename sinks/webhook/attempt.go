package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/wake"
)

const (
	maxBackoff    = time.Minute
	maxRetryAfter = time.Hour
	// Of a reply, maxReply bytes are read, so that the connection can be used again.
	maxReply, maxQuoted = 64 << 10, 200
)

// quiet is the pause that Retry-After has asked for, which speaks for the whole endpoint.
type quiet struct {
	mu    sync.Mutex
	until time.Time
}

func (q *quiet) extend(pause time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if until := time.Now().Add(pause); until.After(q.until) {
		q.until = until
	}
}

func (q *quiet) left() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return time.Until(q.until)
}

// persist makes attempts until it has a verdict, or none is left.
func (c *courier) persist(ctx context.Context, p parcel) error {
	backoff, next := c.Backoff, time.Now()
	for attempt := 1; ; attempt++ {
		if err := c.await(ctx, next); err != nil {
			return err
		}
		err := c.post(ctx, p)
		switch {
		case isVerdict(err) || ctx.Err() != nil:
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
	c.retrying += change
	if c.retrying == 0 {
		c.outlet.Trouble(nil)
	}
}

// await returns once it is both next and the end of the quiet, which may move meanwhile.
func (c *courier) await(ctx context.Context, next time.Time) error {
	for {
		wait := max(time.Until(next), c.quiet.left())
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
	pause := retryAfter(response.Header.Get("Retry-After"))
	c.quiet.extend(pause)
	said := string(reply)
	if target := c.address.RequestURI(); target != "/" { // error pages like to quote it
		said = strings.NewReplacer(target, "/…", cmp.Or(strings.TrimPrefix(c.address.Path, "/"), target), "…").Replace(said)
	}
	return refusal{c.address.Host, response.StatusCode, strings.TrimSpace(said), pause}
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
	pause  time.Duration // from Retry-After
}

func (r refusal) Error() string {
	text := fmt.Sprintf("%s answered %d %s", r.host, r.status, http.StatusText(r.status))
	if r.said == "" || len(r.said) > maxQuoted { // to cut it might leave a piece of a secret
		return text
	}
	return fmt.Sprintf("%s: %q", text, r.said)
}

// isVerdict reports whether a request was accepted, or refused for its content. Anything else may be mended at the far side.
func isVerdict(err error) bool {
	r, _ := errors.AsType[refusal](err)
	return err == nil || slices.Contains([]int{
		http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
	}, r.status)
}

// concernsAll reports whether a failure cannot be the fault of the request's events.
func concernsAll(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Op == "dial"
	}
	r, _ := errors.AsType[refusal](err)
	return r.pause > 0 || r.status == http.StatusUnauthorized || r.status == http.StatusTooManyRequests
}
