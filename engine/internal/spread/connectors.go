package spread

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/plan"
)

// connector is a source or sink at work, with what answers the requests made of it.
type connector struct {
	claims  *claims
	running atomic.Pointer[duty]
	cancel  context.CancelFunc
	serving sync.WaitGroup
}

func (c *Crew) newConnector() (*connector, work.Env, context.Context) {
	ctx, cancel := context.WithCancel(context.Background())
	job, env := &connector{claims: c.claims(), cancel: cancel}, c.env.Env
	env.Log = job.claims
	return job, env, ctx
}

func (c *connector) run(d duty) { c.running.Store(&d) }

// startSource runs a finite source once for each process that starts, as its input may have grown.
func (c *Crew) startSource(p *plan.Source) duty {
	job, env, ctx := c.newConnector()
	if !p.Finite() {
		job.run(connect.StartSource(env, p))
		return job
	}
	job.serving.Go(func() {
		_ = c.env.serve(ctx, p.ID, func() error { // the source itself tells why it gave up
			source := connect.StartSource(env, p)
			job.run(source)
			return source.Wait(ctx)
		})
	})
	return job
}

func (c *Crew) startSink(p *plan.Sink) duty {
	job, env, ctx := c.newConnector()
	sink := connect.StartSink(env, p)
	job.run(sink)
	job.serving.Go(func() {
		_ = await(ctx, nil, func() (bool, error) { // the sink itself tells of its trouble
			err := c.env.serve(ctx, p.ID, func() error { return sink.CatchUp(ctx) })
			return errors.Is(err, work.ErrStopped), nil
		})
	})
	return job
}

func (c *connector) Stop() error {
	c.cancel()
	c.serving.Wait()
	defer c.claims.release()
	if d := c.running.Load(); d != nil {
		return (*d).Stop()
	}
	return nil
}

func (c *connector) Trouble() error {
	if d := c.running.Load(); d != nil {
		return (*d).Trouble()
	}
	return nil
}

func (c *connector) Stuck() error {
	if d := c.running.Load(); d != nil {
		return (*d).Stuck()
	}
	return nil
}

// Progress is how far a finite source has come, if it runs in this process.
func (c *Crew) Progress(source string) (done, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if job, ok := c.duties[place{topic: jobTopic(c.plan.IDOf(source)).Name}].(*connector); ok && job.running.Load() != nil {
		if source, ok := (*job.running.Load()).(*connect.Source); ok {
			return source.Progress()
		}
	}
	return 0, 0
}

// Troubles has an entry for each part that runs here: why it is not getting on, or nothing.
func (c *Crew) Troubles() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	troubles := map[string]string{}
	for at, d := range c.duties {
		part, cause := c.offers[at.topic].part, ""
		if err := d.Trouble(); err != nil {
			cause = err.Error()
		}
		troubles[part] = cmp.Or(troubles[part], cause)
	}
	return troubles
}

// reportTrouble lets the other processes show what goes wrong in this one.
func (c *Crew) reportTrouble(ctx context.Context) {
	told := map[string]string{}
	_ = await(ctx, nil, func() (bool, error) {
		for part, cause := range c.Troubles() {
			if _, known := told[part]; !known {
				told[part] = c.env.Trouble(part) // a former owner's
			}
			if cause != told[part] {
				var note []byte
				if cause != "" {
					note = []byte(cause)
				}
				if _, err := c.env.Cluster.Post(ctx, troubleNote(part), note); err == nil {
					told[part] = cause
				}
			}
		}
		return false, nil
	})
}

// Trouble is what the process that runs a part last said was wrong with it.
func (env Env) Trouble(part string) string {
	cause, _ := env.Cluster.Posted(troubleNote(part))
	return string(cause)
}
