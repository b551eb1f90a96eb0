package connect

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Source is a source that runs.
type Source struct {
	*work.Job
	Plan       *plan.Source
	env        work.Env
	done, size atomic.Int64
}

func sourceOwner(name string) string { return "source/" + name }

// StartSource runs p until it ends or is stopped.
func StartSource(env work.Env, p *plan.Source) *Source {
	env.Logger = p.Secrets.Logger(env.Logger.With(slog.String("source", p.Name)))
	s := &Source{Job: work.NewJob("source "+p.Name, env.Logger), Plan: p, env: env}
	s.Start(s.run, env.GaveUp)
	return s
}

func (s *Source) run(ctx context.Context) error {
	lease, err := s.env.Log.Claim(sourceOwner(s.Plan.ID))
	if err != nil {
		return err
	}
	r, _, err := restore(s.env.Log, lease.Owner, s.Plan.Kind)
	if err != nil {
		return err
	}
	r.Topic = s.Plan.To.Name
	attempt, end := context.WithCancel(ctx)
	defer end()
	feed := newFeed(attempt, end, s, lease, r)
	err = s.Plan.Secrets.Error(s.runGuarded(attempt, feed))
	stored := feed.close()
	if stored != nil {
		err = stored
	} else if ctx.Err() != nil {
		forgive(s.env.Logger, err)
		return nil
	}
	if err == nil && feed.stored.Unfinished {
		return s.noteEnd(lease, feed.stored)
	}
	if limited, is := s.env.Log.(log.Limited); is && stored != nil && len(feed.record.Cursor) > 0 && limited.Room() != nil {
		return err // the disk filled too fast for the feed to wait, and the input can be read again
	}
	passing := work.Interrupted(err) || errors.Is(err, flow.ErrUnavailable) || errors.Is(err, log.ErrUnreachable)
	if s.Plan.Finite() && !passing {
		return work.Permanent(err)
	}
	return err
}

func (s *Source) noteEnd(lease log.Lease, r record) error {
	r.Unfinished = false
	checkpoint, err := r.checkpoint(nil)
	if err != nil {
		return err
	}
	_, err = s.env.Log.Commit(log.Commit{Lease: lease, Checkpoint: checkpoint}).Wait()
	return err
}

// Unfinished reports whether a finite source failed or was stopped before its end, or might have been.
func Unfinished(l log.Log, p *plan.Source) bool {
	r, _, err := restore(l, sourceOwner(p.ID), p.Kind)
	return err != nil || r.Unfinished
}

// forgive keeps a far side's fault from failing a stop or a reload. Nothing is
// lost by it: the connector goes on from its last commit.
func forgive(logger *slog.Logger, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		logger.Warn("stopped while in trouble", "cause", err)
	}
}

func (s *Source) runGuarded(ctx context.Context, feed *feed) (err error) {
	defer work.Catch(&err)
	return s.Plan.Run(ctx, feed)
}

// Progress is how far a finite source has come, and how far it has to go.
func (s *Source) Progress() (done, size int64) { return s.done.Load(), s.size.Load() }

// SourceStatus describes a source as of its last commit.
func SourceStatus(l log.Log, p *plan.Source) (status.Part, error) {
	r, _, err := restore(l, sourceOwner(p.ID), p.Kind)
	return status.Part{Name: p.Name, Role: status.Source, To: []string{p.To.Name}, Total: r.Counts}, err
}
