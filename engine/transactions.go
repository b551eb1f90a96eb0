package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/wake"
)

const (
	// lookEvery is how often one who waits for parts looks for what holds them back.
	lookEvery = time.Second
	// flushPatience is how long a flush waits for one transaction. It outlasts those that a killed Weir leaves.
	flushPatience = 30 * time.Second
)

// heldBy is told, again and again, of a part that one open transaction has held for so long. An error ends the wait.
type heldBy func(part status.Part, waited time.Duration) error

// logHeld logs once that a run waits.
func (c *core) logHeld(part status.Part, waited time.Duration) error {
	if waited == 0 {
		c.env.Logger.Warn("waiting until an open Kafka transaction ends or times out",
			string(part.Role), part.Name, "transaction", part.Transaction.String())
	}
	return nil
}

func giveUpFlush(part status.Part, waited time.Duration) error {
	if waited < flushPatience {
		return nil
	}
	return fmt.Errorf("%s %s is held by the open Kafka %s: flush again once that has ended",
		part.Role, part.Name, part.Transaction)
}

// awaitWatching calls wait, and meanwhile tells held of those among the named parts that a transaction holds.
func (c *core) awaitWatching(ctx context.Context, names []string, held heldBy, wait func(context.Context) error) error {
	ctx, end := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { end(c.watchTransactions(ctx, names, held)) })
	err := wait(ctx)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	end(nil)
	watching.Wait()
	return err
}

func (c *core) watchTransactions(ctx context.Context, names []string, held heldBy) error {
	type sighting struct {
		producer, offset int64
		first            time.Time
	}
	seen := map[string]sighting{}
	for wake.After(ctx, lookEvery) == nil {
		c.mu.Lock()
		parts, _ := c.storedStatus() // a fault that matters ends the wait by itself
		c.mu.Unlock()
		now := c.env.Now()
		for _, part := range parts {
			tx := part.Transaction
			if tx == nil || !slices.Contains(names, part.Name) {
				continue
			}
			if last, ok := seen[part.Name]; !ok || last.producer != tx.Producer || last.offset != tx.Offset {
				seen[part.Name] = sighting{tx.Producer, tx.Offset, now}
			}
			if err := held(part, now.Sub(seen[part.Name].first)); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
