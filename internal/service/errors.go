package service

import (
	"errors"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
)

// Classify gives a code to those errors of the engine and the hub that the caller can do something about.
func Classify(err error) error {
	_, misfit := errors.AsType[*engine.Misfit](err)
	var code api.Code
	switch {
	case errors.Is(err, log.ErrUnknown):
		return err
	case errors.Is(err, log.ErrUnreachable):
		return Unreachable(err)
	case misfit, errors.Is(err, hub.ErrConflict), errors.Is(err, hub.ErrLimit):
		code = api.Conflict
	case errors.Is(err, log.ErrNoTopic), errors.Is(err, plan.ErrNoPart),
		errors.Is(err, group.ErrNoGroup), errors.Is(err, queue.ErrNoQueue):
		code = api.NotFound
	case errors.Is(err, hub.ErrInvalid), errors.Is(err, log.ErrNoPartition):
		code = api.Invalid
	case errors.Is(err, hub.ErrTooLarge):
		code = api.TooLarge
	case errors.Is(err, group.ErrNoMember), errors.Is(err, log.ErrFenced):
		code = api.Fenced
	case errors.Is(err, hub.ErrDiskFull):
		code = api.DiskFull
	default:
		return err
	}
	return api.Errorf(code, "%v", err)
}

// NeedsHub refuses what topics on Kafka cannot do, and says what to do instead.
func NeedsHub(what, instead string) error {
	return api.Errorf(api.Invalid, "%s needs a hub, and these topics are on Kafka. %s", what, instead)
}

// ReconnectPause is the wait between two attempts to reach the Kafka brokers.
const ReconnectPause = time.Second

// Unreachable is the error for brokers that cannot be reached.
// It differs from other causes of [api.Unavailable] in that it names a wait.
func Unreachable(cause error) error {
	return &api.Error{Code: api.Unavailable, Message: cause.Error(), RetryAfter: api.Duration(ReconnectPause)}
}

// BrokersUnreachable reports whether a call failed because the Kafka brokers could not be reached.
func BrokersUnreachable(err error) bool {
	return api.CodeOf(err) == api.Unavailable && api.ErrorOf(err).RetryAfter > 0
}

// MustKnow refuses names that are not among the known ones, and suggests the nearest.
func MustKnow(kind string, known []string, names ...string) error {
	return Classify(plan.MustKnow(kind, known, names...))
}
