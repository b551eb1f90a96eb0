package connect

import (
	"context"
	"errors"
	"log/slog"

	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Sink is a sink that runs.
type Sink struct {
	*work.Job
	plan *plan.Sink
	env  work.Env
	desk *work.Desk[*delivery]
}

func sinkOwner(name string) string { return "sink/" + name }

// StartSink runs p until it is stopped.
func StartSink(env work.Env, p *plan.Sink) *Sink {
	env.Logger = env.Logger.With(slog.String("sink", p.Name))
	job := work.NewJob("sink "+p.Name, env.Logger)
	s := &Sink{Job: job, plan: p, env: env, desk: work.NewDesk[*delivery](job)}
	s.Start(s.run, env.GaveUp)
	return s
}

// CatchUp returns once all that is in the topic now has been delivered.
func (s *Sink) CatchUp(ctx context.Context) error {
	return s.desk.Ask(ctx, s.env.Log.Head(), (*delivery).settle)
}

func (s *Sink) run(ctx context.Context) (err error) {
	defer s.desk.Leave()
	defer work.Catch(&err)
	d := &delivery{sink: s, draft: log.NewDraft(sinkOwner(s.plan.Name))}
	if d.lease, err = s.env.Log.Claim(sinkOwner(s.plan.Name)); err != nil {
		return err
	}
	if d.record, d.places, err = restoreSink(s.env.Log, s.plan); err != nil {
		return err
	}
	var release func()
	d.ctx, release = withGrace(ctx)
	defer release()
	if d.writer, err = s.plan.Open(d.ctx, d); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.writer.Close()) }()
	// Where the destination stands is stored before anything is written to it.
	d.unsynced = true
	if err := d.settle(); err != nil {
		return err
	}
	return d.loop(ctx)
}

func restoreSink(l log.Log, p *plan.Sink) (r record, places stream.Places, err error) {
	r, positions, err := restore(l, sinkOwner(p.Name), p.Kind)
	if err != nil {
		return r, nil, err
	}
	topic, err := l.Topic(p.From.Name)
	if err != nil {
		return r, nil, err
	}
	for _, name := range []string{p.From.Name, aside.ReturnTopic(p.Name)} {
		place := stream.PlaceIn(positions, name)
		if place == nil || r.TopicID != topic.ID {
			if place, err = stream.Begin(l, name, p.StartLatest || stream.Hidden(name)); err != nil {
				return r, nil, err
			}
		}
		places = append(places, place)
	}
	r.TopicID = topic.ID
	return r, places, nil
}

// PlaceSink stores where a new sink starts, before any source adds to its topic.
func PlaceSink(l log.Log, p *plan.Sink) error {
	return work.Establish(l, sinkOwner(p.Name), func() (*log.Checkpoint, error) {
		r, places, err := restoreSink(l, p)
		if err != nil {
			return nil, err
		}
		return r.checkpoint(places.Positions())
	})
}

// SinkStatus describes a sink as of its last commit.
func SinkStatus(l log.Log, p *plan.Sink) (status.Part, error) {
	r, places, err := restoreSink(l, p)
	return status.Part{
		Name: p.Name, Role: status.Sink, From: []string{p.From.Name}, Total: r.Counts, Lag: stream.Lag(l, places.Positions()),
	}, err
}
