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

// holdOff is the pause that Retry-After has asked for, which speaks for the whole endpoint.
type holdOff struct {
	mu    sync.Mutex
	until time.Time
}

func (q *holdOff) extend(pause time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if until := time.Now().Add(pause); until.After(q.until) {
		q.until = until
	}
}

func (q *holdOff) left() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return time.Until(q.until)
}

// postWithRetries makes attempts until it has a final reply, or none is left.
func (w *writer) postWithRetries(ctx context.Context, p payload) error {
	backoff, next := w.sink.settings.Backoff, time.Now()
	for attempt := 1; ; attempt++ {
		if err := w.await(ctx, next); err != nil {
			return err
		}
		err := w.post(ctx, p)
		switch {
		case isFinal(err) || ctx.Err() != nil:
			return err
		case attempt == w.sink.settings.Attempts:
			w.outlet.Logger().Warn("out of attempts", "attempts", attempt, "cause", err)
			return fmt.Errorf("attempt %d of %[1]d: %w", attempt, err)
		case attempt == 1:
			w.countRetrying(+1, err)
			defer w.countRetrying(-1, nil)
		}
		w.outlet.Trouble(err)
		next = time.Now().Add(backoff - rand.N(backoff/4+1))
		backoff = min(2*backoff, maxBackoff)
	}
}

func (w *writer) countRetrying(change int, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.retrying == 0 {
		w.outlet.Logger().Warn("trying again", "cause", cause)
	}
	w.retrying += change
	if w.retrying == 0 {
		w.outlet.Trouble(nil)
	}
}

// await returns once it is both next and the end of the hold-off, which may move meanwhile.
func (w *writer) await(ctx context.Context, next time.Time) error {
	for {
		wait := max(time.Until(next), w.sink.holdOff.left())
		if wait <= 0 {
			return ctx.Err()
		}
		if err := wake.After(ctx, wait); err != nil {
			return err
		}
	}
}

// post makes one attempt. Its error names no more of the URL than the host, as paths hold tokens too.
func (w *writer) post(ctx context.Context, p payload) error {
	request, err := w.request(ctx, p)
	if err != nil {
		return err
	}
	response, err := w.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if failure.Timeout() {
			return fmt.Errorf("%s did not answer within %s", w.sink.address.Host, w.sink.settings.Timeout)
		}
		err = failure.Err
	}
	if err != nil {
		return fmt.Errorf("posting to %s: %w", w.sink.address.Host, err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // the status says all that counts
	if response.StatusCode/100 == 2 {
		return nil
	}
	pause := retryAfter(response.Header.Get("Retry-After"))
	w.sink.holdOff.extend(pause)
	body := string(reply)
	if target := w.sink.address.RequestURI(); target != "/" { // error pages like to quote it
		body = strings.NewReplacer(target, "/…", cmp.Or(strings.TrimPrefix(w.sink.address.Path, "/"), target), "…").Replace(body)
	}
	return statusError{w.sink.address.Host, response.StatusCode, strings.TrimSpace(body), pause}
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	at, _ := http.ParseTime(header)
	return max(0, min(time.Until(at), maxRetryAfter))
}

// statusError is a reply other than 2xx.
type statusError struct {
	host   string
	status int
	body   string
	pause  time.Duration // from Retry-After
}

func (r statusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", r.host, r.status, http.StatusText(r.status))
	if r.body == "" || len(r.body) > maxQuoted { // to cut it might leave a piece of a secret
		return text
	}
	return fmt.Sprintf("%s: %q", text, r.body)
}

// isFinal reports whether a request was accepted, or refused for its content. Anything else may be fixed at the endpoint.
func isFinal(err error) bool {
	r, _ := errors.AsType[statusError](err)
	return err == nil || slices.Contains([]int{
		http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
	}, r.status)
}

// isEndpointFault reports whether a failure cannot be the fault of the request's events.
func isEndpointFault(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Op == "dial"
	}
	r, _ := errors.AsType[statusError](err)
	return r.pause > 0 || r.status == http.StatusUnauthorized || r.status == http.StatusTooManyRequests
}
