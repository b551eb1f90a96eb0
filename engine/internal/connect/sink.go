package connect

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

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
	plan    *plan.Sink
	env     work.Env
	mailbox *work.Mailbox[*delivery]

	calledAt atomic.Pointer[time.Time] // set during a call to the connector
	retrying atomic.Pointer[error]     // what it gave to Outlet.Trouble
}

// slowAfter is how long a call to a sink may take before it counts as trouble.
const slowAfter = 10 * time.Second

// Trouble says why the sink is not getting on, if it is not.
func (s *Sink) Trouble() error {
	if cause := s.retryCause(); cause != nil {
		return cause
	}
	cause := s.Job.Trouble()
	if since := s.calledAt.Load(); cause == nil && since != nil && time.Since(*since) > slowAfter {
		return fmt.Errorf("its destination has kept it waiting since %s", since.UTC().Format(time.RFC3339))
	}
	return cause
}

func (s *Sink) retryCause() error {
	if cause := s.retrying.Load(); cause != nil {
		return *cause
	}
	return nil
}

// destinationError is one of the connector, and not of the log that it reads.
type destinationError struct{ error }

func (e destinationError) Unwrap() error { return e.error }

// Stuck is [work.Job.Stuck] for faults of the destination alone.
func (s *Sink) Stuck() error {
	cause := s.Job.Stuck()
	if !errors.As(cause, new(destinationError)) || errors.Is(cause, log.ErrUnreachable) {
		return nil
	}
	return cause
}

// call runs some of the connector's code.
func (s *Sink) call(do func() error) error {
	s.calledAt.Store(new(time.Now()))
	defer s.calledAt.Store(nil)
	if err := do(); err != nil {
		return destinationError{err}
	}
	return nil
}

func sinkOwner(name string) string { return "sink/" + name }

// StartSink runs p until it is stopped.
func StartSink(env work.Env, p *plan.Sink) *Sink {
	env.Logger = p.Secrets.Logger(env.Logger.With(slog.String("sink", p.Name)))
	job := work.NewJob("sink "+p.Name, env.Logger)
	s := &Sink{Job: job, plan: p, env: env, mailbox: work.NewMailbox[*delivery](job)}
	s.Start(s.run, env.GaveUp)
	return s
}

// CatchUp returns once all that is in the topic now has been delivered.
func (s *Sink) CatchUp(ctx context.Context) error {
	return s.mailbox.Ask(ctx, s.env.Log.Head(), (*delivery).finish)
}

func (s *Sink) run(ctx context.Context) error {
	defer s.mailbox.Leave()
	defer s.retrying.Store(nil)
	err := s.plan.Secrets.Error(s.deliver(ctx))
	if ctx.Err() != nil && !work.Interrupted(err) && !errors.Is(err, log.ErrCorrupt) {
		forgive(s.env.Logger, err)
		return nil
	}
	return err
}

func (s *Sink) deliver(ctx context.Context) (err error) {
	defer work.Catch(&err)
	d := &delivery{sink: s, draft: log.NewDraft(sinkOwner(s.plan.ID))}
	if d.lease, err = s.env.Log.Claim(sinkOwner(s.plan.ID)); err != nil {
		return err
	}
	if d.record, d.places, err = restoreSink(s.env.Log, s.plan); err != nil {
		return err
	}
	// The ID is stored before any destination learns of it.
	d.stored, d.storedAt = d.record, d.places.Positions()
	if err := d.Save(d.record.Cursor); err != nil {
		return err
	}
	var release func()
	d.ctx, release = s.withGrace(ctx)
	defer release()
	if err := s.call(func() (err error) {
		d.writer, err = s.plan.Open(d.ctx, d)
		return err
	}); err != nil {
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
	r, positions, err := restore(l, sinkOwner(p.ID), p.Kind)
	if err != nil {
		return r, nil, err
	}
	topic, err := l.Topic(p.From.Name)
	if err != nil {
		return r, nil, err
	}
	for _, name := range []string{p.From.Name, aside.ReturnTopic(p.ID)} {
		place := stream.PlaceIn(positions, name)
		if place == nil || r.TopicID != topic.ID {
			if place, err = stream.Begin(l, name, p.StartLatest || stream.Hidden(name)); err != nil {
				return r, nil, err
			}
		}
		places = append(places, place)
	}
	if known := len(places[0].Next); known != int(topic.Partitions) {
		return r, nil, fmt.Errorf("topic %s had %d partitions when sink %s began, and now has %d: "+
			"to start it anew, give the sink a new id and list %s under removed",
			topic.Name, known, p.Name, topic.Partitions, p.ID)
	}
	if r.TopicID != topic.ID || r.ID == "" {
		r.TopicID, r.ID = topic.ID, rand.Text()
	}
	return r, places, nil
}

// PlaceSink stores where a new sink starts, before any source adds to its topic.
func PlaceSink(l log.Log, p *plan.Sink) error {
	return work.Establish(l, sinkOwner(p.ID), func() (*log.Checkpoint, error) {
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
	part := status.Part{Name: p.Name, Role: status.Sink, From: []string{p.From.Name}, Total: r.Counts}
	stream.DescribeBacklog(&part, l, places.Positions())
	return part, err
}
