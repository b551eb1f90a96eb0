// Package engine runs a checked Weir file: its sources, pipelines and sinks,
// live or again over their history. It serves the weir package, through which
// programs embed Weir; parts are written against the packages flow and event.
package engine

import (
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// Options is what an engine runs on.
type Options struct {
	Log    log.Log
	Memory int64 // for state; what is beyond it spills to the log's storage
	Logger *slog.Logger
	Stdin  io.Reader
	Stdout io.Writer
	// Now times silences. Nil is the wall clock.
	Now func() time.Time
}

// Engine runs one namespace in one process. It is safe for concurrent use.
type Engine struct {
	core
	swept      func() error
	supervisor *supervisor // nil unless parts are running; guarded by mu
}

// New makes an engine with no plan.
func New(o Options) *Engine {
	e := &Engine{swept: sync.OnceValue(func() error { return task.Sweep(o.Log) })}
	e.start(o, e)
	return e
}

// Start starts the named parts of the loaded plan, or all of them if only is nil.
func (e *Engine) Start(only []string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.mayStart(e.supervisor != nil, only); err != nil {
		return err
	}
	var err error
	e.only = only
	e.supervisor, err = startSupervisor(e.env, e.plan, only, nil)
	return err
}

// Stop ends all parts cleanly. It flushes nothing.
func (e *Engine) Stop() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.supervisor == nil {
		return nil
	}
	err := e.supervisor.stop(nil)
	e.supervisor = nil
	e.env.Late.Flush()
	return err
}

// pausing calls change while no pipeline or sink runs, and goes on with the plan
// that it leaves in e.plan. Sources that next leaves as they are run on, since
// some, like stdin, cannot read again. e.mu must be held.
func (e *Engine) pausing(next *plan.Plan, change func() error) error {
	old := e.supervisor
	if old == nil {
		return change()
	}
	kept := old.unchangedSources(next)
	err := old.stop(kept)
	if err == nil {
		err = change()
	}
	var restart error
	e.supervisor, restart = startSupervisor(e.env, e.plan, old.only, kept)
	if restart != nil {
		e.gaveUp(restart)
	}
	return errors.Join(err, restart)
}

func (e *Engine) current() (*plan.Plan, *supervisor) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.plan, e.supervisor
}
