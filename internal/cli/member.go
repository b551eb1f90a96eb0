package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/service/api"
)

const (
	// memberSession is how long the partitions of a member that was killed stay unread.
	memberSession = 15 * time.Second
	// heartbeatInterval is how often a member stores a checkpoint and sends a heartbeat.
	heartbeatInterval = time.Second
	// leaveTimeout is how long the last checkpoint may take.
	leaveTimeout = 3 * time.Second
)

var errHeartbeatDue = errors.New("a heartbeat is due")

// groupReader is what a member asks of a namespace.
type groupReader interface {
	api.Groups
	api.Reader
}

// member is weir consume --group. It checkpoints only what it has printed, so
// after a kill some events may be printed again, and none is missed.
type member struct {
	in      api.Subscription
	request api.Consume // From is for a group that is new
	to      api.Consumer

	owns    api.Assignment // its Member is empty until it has joined
	printed api.Cursor     // since the last checkpoint
}

func (a *app) consumeAsMember(ctx context.Context, m *member) error {
	conn, err := a.connect(ctx, false)
	if err != nil {
		return err
	}
	err = conn.Do(ctx, func(namespace api.Namespace) error { return m.run(ctx, namespace) })
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	if m.owns.Member != "" {
		leaveErr := conn.Do(leaving, func(namespace api.Namespace) error { return m.leave(leaving, namespace) })
		if leaveErr != nil {
			a.notice(fmt.Sprintf("the last checkpoint may not be stored, so some events may come again: %v", leaveErr))
		}
	}
	return errors.Join(err, conn.Close())
}

func (m *member) run(ctx context.Context, namespace groupReader) error {
	for {
		err := m.report(ctx, namespace)
		if api.CodeOf(err) == api.Fenced {
			m.to.Notice("this member lost its partitions, and joins again; some events may come twice")
			_ = namespace.Leave(ctx, m.in, m.owns.Member) // it has most likely been dropped already
			m.owns, m.printed = api.Assignment{}, nil
			continue
		}
		if err != nil {
			return err
		}
		if done, err := m.read(ctx, namespace); done || err != nil {
			return err
		}
	}
}

// report joins or, once joined, stores a checkpoint and learns what the member now owns.
func (m *member) report(ctx context.Context, namespace groupReader) (err error) {
	var owns api.Assignment
	if m.owns.Member == "" {
		host, _ := os.Hostname() // it is only for listings
		client := fmt.Sprintf("weir consume, process %d on %s", os.Getpid(), host)
		owns, err = namespace.Join(ctx, m.in, api.Join{
			Client: client, Session: api.Duration(memberSession), From: m.request.From,
		})
	} else {
		if err := m.checkpoint(ctx, namespace); err != nil {
			return err
		}
		owns, err = namespace.Heartbeat(ctx, m.in, m.owns.Member)
	}
	if err == nil {
		m.owns, m.printed = owns, api.Cursor{}
	}
	return err
}

func (m *member) checkpoint(ctx context.Context, namespace groupReader) error {
	if len(m.printed) == 0 {
		return nil
	}
	return namespace.Checkpoint(ctx, m.in, api.Checkpoint{
		Member: m.owns.Member, Generation: m.owns.Generation, Offsets: m.printed,
	})
}

// read prints until the next heartbeat is due, and reports whether there is no more to do.
func (m *member) read(ctx context.Context, namespace groupReader) (done bool, err error) {
	interval, end := context.WithTimeoutCause(ctx, heartbeatInterval, errHeartbeatDue)
	defer end()
	request, to := m.request, m.to
	request.From, request.Partitions = m.owns.Offsets.String(), slices.Collect(maps.Keys(m.owns.Offsets))
	to.Started = func(_ api.Cursor, before uint64) { m.request.Before = before }
	to.Events = func(events []event.Event) error {
		if err := m.to.Events(events); err != nil {
			return err
		}
		for i := range events {
			m.printed[events[i].Partition] = events[i].Offset + 1
		}
		return context.Cause(interval)
	}
	if len(request.Partitions) > 0 {
		err = namespace.Consume(interval, request, to)
	}
	switch {
	case err == nil && !request.Follow && m.owns.Awaited == 0:
		return true, nil
	case err == nil:
		<-interval.Done()
	case !errors.Is(err, errHeartbeatDue) && !errors.Is(err, context.DeadlineExceeded):
		return false, err
	}
	return false, ctx.Err()
}

func (m *member) leave(ctx context.Context, namespace groupReader) error {
	if err := m.checkpoint(ctx, namespace); err != nil {
		return err
	}
	m.printed = nil
	return namespace.Leave(ctx, m.in, m.owns.Member)
}
