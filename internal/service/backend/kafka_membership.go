package backend

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/wake"
)

// The pause between two checks of the readers is an eighth of the shortest retention, within these bounds.
const shortestGuardPause, longestGuardPause = 250 * time.Millisecond, 30 * time.Second

// guardRetention keeps the brokers from removing by age what the file's parts have yet to read, until the process stops.
//
// Brokers do not wait for readers. So a topic's retention is turned off once an unread event has had half of its
// time, and on again when no unread event is that old.
// A hub that runs the same file does wait, and is told the positions.
func (k *Kafka) guardRetention() {
	ctx := k.options.Calls.Closing()
	reported := map[string][]log.Position{}
	var lastWarning string
	for {
		p := k.namespace.Plan()
		err := k.guard(ctx, p, reported)
		expected := ctx.Err() != nil || errors.Is(err, log.ErrUnreachable)
		if err == nil {
			lastWarning = ""
		} else if !expected && err.Error() != lastWarning {
			lastWarning = err.Error()
			k.options.Engine.Logger.Warn("cannot make retention wait for readers", "cause", err)
		}
		if wake.After(ctx, guardPause(p)) != nil {
			return
		}
	}
}

func guardPause(p *plan.Plan) time.Duration {
	pause := longestGuardPause
	if p.BesideHub {
		pause = time.Second // the hub's sources may be waiting
	}
	for _, topic := range p.Topics {
		if topic.Retention > 0 {
			pause = min(pause, topic.Retention/8)
		}
	}
	return max(pause, shortestGuardPause)
}

// guard checks the readers once. reported has, by part, the positions that a hub has been sent already.
func (k *Kafka) guard(ctx context.Context, p *plan.Plan, reported map[string][]log.Position) error {
	var errs []error
	holders := map[string][]status.Holder{}
	for _, s := range engine.Readership(p).Subscriptions {
		topic := p.Topics[s.Topic]
		if topic == nil || s.Role == string(status.Queue) {
			continue
		}
		positions, err := k.engine.Unread(status.Role(s.Role), s.ID)
		if err != nil {
			return err
		}
		if p.BesideHub && !slices.Equal(positions, reported[s.Part]) {
			if err := k.TellProgress(ctx, s.ID, positions); err != nil {
				return err
			}
			reported[s.Part] = positions
		}
		unread, err := k.unreadAtRisk(ctx, topic, s, positions)
		if err != nil {
			return err
		}
		if unread > 0 {
			holders[s.Topic] = append(holders[s.Topic], status.Holder{
				Role: status.Role(s.Role), Part: s.Part, Unread: unread,
			})
		}
	}
	for name := range p.Topics {
		var note []byte
		if holders[name] != nil {
			note, _ = json.Marshal(holders[name]) // names and numbers cannot fail
		}
		errs = append(errs, k.Hold(ctx, name, note))
	}
	return errors.Join(errs...)
}

// unreadAtRisk counts a reader's unread offsets, if any of them is half as old as the topic's retention.
func (k *Kafka) unreadAtRisk(
	ctx context.Context, topic *plan.Topic, s log.Subscription, positions []log.Position,
) (int64, error) {
	begun := slices.ContainsFunc(positions, func(at log.Position) bool { return at.Topic == topic.Name })
	if topic.Retention == 0 || s.Latest && !begun {
		return 0, nil
	}
	young, err := k.OffsetsAt(ctx, topic.Name, event.TimeOf(time.Now().Add(-topic.Retention/2)))
	if err != nil {
		return 0, err
	}
	extents, err := k.Extents(ctx, topic.Name)
	if err != nil {
		return 0, err
	}
	next := map[int]int64{}
	for _, at := range positions {
		if at.Topic == topic.Name {
			next[int(at.Partition)] = at.Offset
		}
	}
	unread, old := int64(0), false
	for partition, extent := range extents[topic.Name] {
		from := max(next[partition], extent.First)
		unread += max(extent.Stable-from, 0)
		if partition < len(young) && from < young[partition] {
			old = true
		}
	}
	if !old {
		return 0, nil
	}
	return unread, nil
}

// Holders lists the parts for which a topic's retention is off, as of the last check by any process.
func (k *Kafka) Holders(topic string) (holders []status.Holder, err error) {
	if note := k.Held(topic); note != nil {
		err = json.Unmarshal(note, &holders)
	}
	return holders, err
}

// RunsElsewhere implements [service.Membership].
func (k *Kafka) RunsElsewhere(ctx context.Context) (bool, error) {
	members, err := k.Members(ctx)
	return members > 0, err
}

// RemoteParts is empty, as the brokers have the state of every process.
func (*Kafka) RemoteParts() []string { return nil }

// Readership is not stored on Kafka, where guardRetention takes the readers from the plan in force.
func (*Kafka) Readership() (log.Readership, bool) { return log.Readership{}, false }

// ChangeReaders starts guardRetention once the first plan is loaded.
func (k *Kafka) ChangeReaders(_ log.Readership, change func() error) error {
	if err := change(); err != nil {
		return err
	}
	k.guarding.Do(func() { k.options.Calls.Go(k.guardRetention) })
	return nil
}
