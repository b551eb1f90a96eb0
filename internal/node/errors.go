package node

import (
	"errors"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// classify gives a code to those errors of the engine and the hub that are the caller's to mend.
func classify(err error) error {
	_, misfit := errors.AsType[*engine.Misfit](err)
	var code admin.Code
	switch {
	case errors.Is(err, log.ErrUnknown):
		return err
	case errors.Is(err, log.ErrUnreachable):
		return unreachable(err)
	case misfit, errors.Is(err, hub.ErrConflict), errors.Is(err, hub.ErrLimit):
		code = admin.Conflict
	case errors.Is(err, log.ErrNoTopic), errors.Is(err, plan.ErrNoPart), errors.Is(err, hub.ErrNoGroup), errors.Is(err, hub.ErrNoQueue):
		code = admin.NotFound
	case errors.Is(err, hub.ErrInvalid), errors.Is(err, log.ErrNoPartition):
		code = admin.Invalid
	case errors.Is(err, hub.ErrTooLarge):
		code = admin.TooLarge
	case errors.Is(err, hub.ErrNoMember), errors.Is(err, log.ErrFenced):
		code = admin.Fenced
	case errors.Is(err, hub.ErrDiskFull):
		code = admin.DiskFull
	default:
		return err
	}
	return admin.Errorf(code, "%v", err)
}
