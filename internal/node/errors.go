package node

import (
	"errors"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
)

// classify gives a code to those errors of the engine and the hub that are the caller's to mend.
func classify(err error) error {
	_, misfit := errors.AsType[*engine.Misfit](err)
	var code api.Code
	switch {
	case errors.Is(err, log.ErrUnknown):
		return err
	case errors.Is(err, log.ErrUnreachable):
		return unreachable(err)
	case misfit, errors.Is(err, hub.ErrConflict), errors.Is(err, hub.ErrLimit):
		code = api.Conflict
	case errors.Is(err, log.ErrNoTopic), errors.Is(err, plan.ErrNoPart), errors.Is(err, hub.ErrNoGroup), errors.Is(err, hub.ErrNoQueue):
		code = api.NotFound
	case errors.Is(err, hub.ErrInvalid), errors.Is(err, log.ErrNoPartition):
		code = api.Invalid
	case errors.Is(err, hub.ErrTooLarge):
		code = api.TooLarge
	case errors.Is(err, hub.ErrNoMember), errors.Is(err, log.ErrFenced):
		code = api.Fenced
	case errors.Is(err, hub.ErrDiskFull):
		code = api.DiskFull
	default:
		return err
	}
	return api.Errorf(code, "%v", err)
}
