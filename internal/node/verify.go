package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/verify"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

// adviseOnDamage adds what to do about a store that does not open.
func adviseOnDamage(err error, cache bool) error {
	switch {
	case !errors.Is(err, hub.ErrDamaged) && !errors.Is(err, log.ErrCorrupt):
		return err
	case cache:
		return fmt.Errorf("%w\nIt is only a cache of what Kafka holds: delete that folder, and start again", err)
	}
	return fmt.Errorf("%w\nweir verify says what is lost, and can salvage the rest", err)
}

func (f folder) mustHoldTopics() error {
	if kafka, err := f.clusters(); kafka != nil || err != nil {
		return cmp.Or(err, service.ErrVerifyOnKafka)
	}
	if _, err := os.Stat(f.store()); err != nil {
		return fmt.Errorf("there is no store in %s: %w", f, err)
	}
	return nil
}

// Verify checks the connection's namespace or, if it names none, all in the folder.
// Unlike other calls it does not open the store, which may be in no state for that.
func (c *Conn) Verify(ctx context.Context) (report status.VerifyReport, err error) {
	if err := c.folder.mustHoldTopics(); err != nil {
		return report, err
	}
	err = c.retry(ctx, func() error {
		locked, err := c.folder.lockedForRun()
		if err == nil && !locked {
			report, err = verify.Folder(ctx, c.folder.store(), service.VerifyOptions(c.namespace))
		}
		if locked || errors.Is(err, hub.ErrLocked) {
			report, err = c.client.Verify(ctx)
		}
		return service.Classify(err)
	})
	return report, err
}

// Salvage verifies the data folder o.Dir, and makes the data folder to from all that is whole.
func Salvage(ctx context.Context, o Options, to string) (report status.VerifyReport, err error) {
	from := folder(o.Dir)
	if err := cmp.Or(from.mustExist(), from.mustHoldTopics()); err != nil {
		return report, err
	}
	err = folder(to).build(ctx, o, func(h *hub.Hub) (err error) {
		report, err = verify.Salvage(ctx, h, from.store(), service.VerifyOptions(""))
		if errors.Is(err, hub.ErrLocked) {
			return api.Errorf(api.Conflict, "another process is using %s: stop it before a salvage", from)
		}
		if err != nil || len(report.Files) == 0 {
			return err
		}
		return renewSinks(h) // commits may be lost with no trace, and their offsets given again
	})
	return report, err
}
