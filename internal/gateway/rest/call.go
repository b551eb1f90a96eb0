package rest

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/service/api"
)

// MaxWait is the longest that a request may ask to wait for events.
const MaxWait = 5 * time.Minute

// call is a request and its answer. A handler returns an error only if it has written nothing.
type call struct {
	*http.Request
	w         http.ResponseWriter
	door      *Door
	query     url.Values
	grant     *access.Grant
	namespace api.Namespace

	reserved int64 // of the door's budget for bodies
	status   int
}

// flag reads a query parameter that is true when it has no value.
func (c *call) flag(name string, absent bool) (bool, error) {
	text := c.query.Get(name)
	if text == "" {
		return absent || c.query.Has(name), nil
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, api.Errorf(api.Invalid, "%s must be true or false, not %q", name, text)
	}
	return on, nil
}

func parseNumber(name, text string, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, api.Errorf(api.Invalid, "%s must be a whole number from %d to %d, not %q", name, least, most, text)
	}
	return n, nil
}

func (c *call) number(name string, absent, least, most int64) (int64, error) {
	if !c.query.Has(name) {
		return absent, nil
	}
	return parseNumber(name, c.query.Get(name), least, most)
}

func (c *call) partitions() (partitions []int32, err error) {
	for _, list := range c.query["partition"] {
		for text := range strings.SplitSeq(list, ",") {
			n, err := parseNumber("partition", text, 0, math.MaxInt32)
			if err != nil {
				return nil, err
			}
			partitions = append(partitions, int32(n))
		}
	}
	return partitions, nil
}

func (c *call) duration(name string, absent, least, most time.Duration) (time.Duration, error) {
	if !c.query.Has(name) {
		return absent, nil
	}
	d, err := api.ParseDuration(c.query.Get(name))
	if err != nil || d < least || d > most {
		return 0, api.Errorf(api.Invalid, "%s must be a duration like 5s, of at most %s and at least %s, and not %q",
			name, most, least, c.query.Get(name))
	}
	return d, nil
}

func (c *call) wait() (time.Duration, error) { return c.duration("wait", 0, 0, MaxWait) }

// reply sends result, unless err is set.
func (c *call) reply(status int, result any, err error) error {
	if err == nil {
		c.writeJSON(status, result)
	}
	return err
}

// done answers with an empty object, unless err is set.
func (c *call) done(err error) error { return c.reply(http.StatusOK, struct{}{}, err) }

func (c *call) writeJSON(status int, value any) {
	body, _ := json.Append(make([]byte, 0, 128), value, json.SortMapKeys) // all are Weir's own types
	c.write(status, "application/json", append(body, '\n'))
}

func (c *call) write(status int, contentType string, body []byte) {
	c.begin(status, contentType)
	c.setWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = c.w.Write(body) // the client has gone, so there is nobody to report to
}

func (c *call) begin(status int, contentType string) {
	c.status = status
	header := c.w.Header()
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	c.w.WriteHeader(status)
}

// setWriteDeadline drops a client that does not read. The folder's owner may pause, as in a pager.
func (c *call) setWriteDeadline(deadline time.Time) {
	if c.door.Gate != nil {
		_ = http.NewResponseController(c.w).SetWriteDeadline(deadline)
	}
}

// withCause replaces context.Canceled with the reason why the request was canceled.
func (c *call) withCause(err error) error {
	if errors.Is(err, context.Canceled) && c.Context().Err() != nil {
		return context.Cause(c.Context())
	}
	return err
}

func (c *call) fail(route *Route, err error) {
	control := failure(c.withCause(err))
	status := statusOf(control.Error.Code, route.isWeirRoute())
	switch status {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", strings.TrimSpace(access.TokenPrefix))
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		seconds := math.Ceil(time.Duration(control.Error.RetryAfter).Seconds())
		c.w.Header().Set("Retry-After", strconv.Itoa(max(int(seconds), 1)))
	}
	c.writeJSON(status, control)
}

func failure(err error) api.Control { return api.Control{Error: api.ErrorOf(err)} }

// statusOf gives Event Hubs clients the two statuses that they expect in place of ours.
func statusOf(code api.Code, ours bool) int {
	switch {
	case code == api.Forbidden && !ours:
		return http.StatusUnauthorized
	case code == api.Throttled && !ours:
		return http.StatusServiceUnavailable
	}
	switch code {
	case api.Invalid:
		return http.StatusBadRequest
	case api.Unauthorized:
		return http.StatusUnauthorized
	case api.Forbidden:
		return http.StatusForbidden
	case api.NotFound:
		return http.StatusNotFound
	case api.Conflict, api.Fenced:
		return http.StatusConflict
	case api.TooLarge:
		return http.StatusRequestEntityTooLarge
	case api.Unsupported:
		return http.StatusUnsupportedMediaType
	case api.Throttled:
		return http.StatusTooManyRequests
	case api.Unavailable:
		return http.StatusServiceUnavailable
	case api.DiskFull:
		return http.StatusInsufficientStorage
	}
	return http.StatusInternalServerError
}
