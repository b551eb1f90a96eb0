package connect

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/wake"
)

const lookAgainEvery = 100 * time.Millisecond

var _ flow.Recaller = (*feed)(nil)

// Loading reports whether p is a [flow.Loader] that does not end, and has yet to store all of its table.
func Loading(l log.Log, p *plan.Source) (bool, error) {
	loader, loads := p.Source.(flow.Loader)
	if !loads || p.Finite() {
		return false, nil
	}
	r, _, err := restore(l, sourceOwner(p.ID), p.Kind)
	return err == nil && !loader.Loaded(r.Cursor), err
}

// AwaitLoaded returns once p is not [Loading], whichever process runs it.
func AwaitLoaded(ctx context.Context, env work.Env, p *plan.Source) error {
	for waited := false; ; waited = true {
		if loading, err := Loading(env.Log, p); !loading {
			return err
		}
		if !waited {
			env.Logger.Info("lookups wait for their table to be loaded", "source", p.Name, "topic", p.To.Name)
		}
		if err := wake.After(ctx, lookAgainEvery); err != nil {
			return err
		}
	}
}

func (f *feed) SharesTopic() bool { return f.source.Plan.SharesTopic }

func (f *feed) Recall(ctx context.Context, yield func(event.Event) error) (expired bool, err error) {
	if err := f.Sync(); err != nil {
		return false, err
	}
	l, topic := f.source.env.Log, f.source.Plan.To
	at, err := log.Oldest(l, topic.Name)
	if err != nil {
		return false, err
	}
	ends, err := log.Newest(l, topic.Name)
	if err != nil {
		return false, err
	}
	onlyCompacted := topic.Compact && topic.Retention == 0 && topic.RetentionSize == 0
	expired = !onlyCompacted && slices.ContainsFunc(at, func(p log.Position) bool { return p.Offset > 0 })
	for {
		err := stream.Each(ctx, l, at, log.ReadOptions{Until: l.Head()}, func(b *stream.Batch[struct{}]) error {
			for _, e := range b.Events {
				if err := yield(e); err != nil {
					return err
				}
			}
			expired = expired || len(b.Expired) > 0
			at = b.Rest
			return nil
		})
		if err != nil || reached(at, ends) {
			return expired, err
		}
		if err := wake.After(ctx, lookAgainEvery); err != nil { // an open transaction has ended the reading early
			return expired, err
		}
	}
}

func reached(positions, ends []log.Position) bool {
	return slices.EqualFunc(positions, ends, func(at, end log.Position) bool { return at.Offset >= end.Offset })
}
