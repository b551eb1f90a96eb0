package amqp

import (
	"errors"
	"net/http"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/log"
)

// Azure's own conditions.
const (
	serverBusy       frame.Condition = "com.microsoft:server-busy"
	argumentError    frame.Condition = "com.microsoft:argument-error"
	outOfRange       frame.Condition = "com.microsoft:argument-out-of-range"
	publisherRevoked frame.Condition = "com.microsoft:publisher-revoked"
	lockLost         frame.Condition = "com.microsoft:message-lock-lost"
)

func errClosing() *frame.Error { return frame.Errorf(frame.ConnectionForced, "the hub is closing") }

// notFound is worded for the SDKs, which go by these words to stop trying.
func notFound(name, advice string) *frame.Error {
	return frame.Errorf(frame.NotFound, "The messaging entity '%.200s' could not be found: %s", name, advice)
}

// Explain implements peer.Host.
func (c *client) Explain(err error) *frame.Error {
	if known, ok := errors.AsType[*frame.Error](err); ok {
		return known
	}
	_, throttled := errors.AsType[*access.Throttled](err)
	is := func(kinds ...error) (found bool) {
		for _, kind := range kinds {
			found = found || errors.Is(err, kind)
		}
		return found
	}
	condition := frame.InternalError
	switch {
	case throttled, is(hub.ErrDiskFull):
		condition = serverBusy
	case is(access.ErrRevoked):
		condition = publisherRevoked
	case is(access.ErrUnauthenticated, access.ErrForbidden):
		condition = frame.Unauthorized
	case is(log.ErrNoTopic, queue.ErrNoQueue):
		return frame.Errorf(frame.NotFound, "The messaging entity of this link could not be found: %v", err)
	case is(log.ErrNoPartition, hub.ErrOutOfRange):
		condition = outOfRange
	case is(hub.ErrTooLarge):
		condition = frame.MessageSizeExceeded
	case is(group.ErrOutranked):
		condition = frame.Stolen
	case is(hub.ErrLimit):
		condition = frame.ResourceLimitExceeded
	case is(access.ErrInvalid, hub.ErrInvalid):
		condition = frame.NotAllowed
	case is(hub.ErrClosed):
		return errClosing()
	default:
		c.door.options.Logger.Error("an AMQP request failed", "cause", err)
	}
	return &frame.Error{Condition: condition, Description: err.Error()}
}

// statusOf gives the code with which a request is refused.
func statusOf(c frame.Condition) int {
	switch c {
	case frame.Unauthorized, publisherRevoked:
		return http.StatusUnauthorized
	case frame.ResourceLimitExceeded:
		return http.StatusForbidden
	case frame.NotFound:
		return http.StatusNotFound
	case frame.NotImplemented:
		return http.StatusNotImplemented
	case frame.InternalError, frame.ConnectionForced:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}
