package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// core is what [Engine] and [Shared] have in common.
type core struct {
	env     work.Env
	backend backend
	failed  chan error

	// mu is held while parts are started, stopped or swapped, never while they work.
	mu       sync.Mutex
	plan     *plan.Plan
	only     []string            // the parts that were last started; nil is all
	baseline map[string]baseline // by ID
}

// backend is where they differ: one runs on one machine, the other on Kafka.
type backend interface {
	storedParts
	// changes lists what in p does not fit its stored state. It and pipelineStatus need mu.
	changes(p *plan.Pipeline) ([]string, error)
	pipelineStatus(p *plan.Pipeline) (status.Part, error)
	startReplay(ctx context.Context, file *plan.Plan, p *plan.Pipeline, watcher task.Watcher) (replayer, error)
	// takeOver makes the state of a replay that has caught up the pipeline's.
	takeOver(ctx context.Context, file *plan.Plan, p *plan.Pipeline, replay replayer) error
}

func (c *core) start(o Options, b backend) {
	c.backend, c.failed, c.baseline = b, make(chan error, 1), map[string]baseline{}
	c.env = work.Env{
		Log: o.Log, Budget: state.NewBudget(o.Memory), Logger: o.Logger, Stdin: o.Stdin, Stdout: o.Stdout,
		Now: o.Now, GaveUp: c.gaveUp, Late: work.NewLateLog(o.Logger),
	}
	if o.Now == nil {
		c.env.Now = time.Now
	}
}

// Failed delivers the error of the first part that stops for good.
func (c *core) Failed() <-chan error { return c.failed }

func (c *core) gaveUp(err error) {
	select {
	case c.failed <- err:
	default:
	}
}

var errNoPlan = errors.New("no Weir file has been run on this store")

// mayStart needs mu.
func (c *core) mayStart(running bool, only []string) error {
	if c.plan == nil {
		return errNoPlan
	}
	if running {
		return errors.New("the engine is running already")
	}
	return plan.MustKnow("part", c.plan.PartNames(), only...)
}

func (c *core) loaded() *plan.Plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.plan
}
