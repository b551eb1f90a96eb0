package task

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/round"
	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

const (
	exchangeFetchBytes = 256 << 10
	// trimEvery is how often a lane gives up the packets that it is done with.
	trimEvery = 30 * time.Second
	// maxRest is for a fetch that gave nothing though packets wait, as over a quota: no signal follows that.
	maxRest = time.Second
)

// Post is where a seat commits, keeps its state, and gets and sends its packets.
type Post struct {
	Seat
	Owner, Changelog, Exchange string
	KeysByValue                bool // as the pipeline's book says, so that all seats agree
}

// partition numbers the seats of all stages in a row.
func (s seat) partition() int32 { return int32(s.Stage)*s.lanes + s.Lane }

// LiveLane is a lane that commits to a cluster.
type LiveLane struct {
	lane
	committer committer
	cluster   log.Cluster
	packets   log.Position // the next to fetch
	durable   int64        // an Exchange offset that has been committed
	trimmedAt time.Time
}

// OpenLane takes a seat from whoever had it, and restores its state.
func OpenLane(ctx context.Context, env work.Env, cluster log.Cluster, p *plan.Pipeline, at Post) (_ *LiveLane, err error) {
	s := seatIn(p, at.Seat)
	var lease log.Lease
	if env.Log, lease, err = cluster.ClaimState(ctx, at.Owner, at.Changelog, s.partition()); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			cluster.Release(lease)
		}
	}()
	r, err := loadAs(env.Log, p.Name, at.Owner)
	if err != nil {
		return nil, err
	}
	l := &LiveLane{cluster: cluster, trimmedAt: time.Now()}
	err = l.open(env, cluster, s, r, laneTarget{&l.committer, l}, func(to int32, packet []byte) {
		l.committer.draft.Topic(at.Exchange).Add(int32(s.Stage)*s.lanes+to, &event.Event{Body: packet})
	})
	if err != nil {
		return nil, err
	}
	if err := state.Sweep(env.Log, map[string][]byte{l.Space: l.Manifest}); err != nil {
		l.store.Close()
		return nil, err
	}
	l.keyBy(at.KeysByValue)
	l.failures = ledger{}
	l.committer.start(l.task, lease)
	if l.inbox != nil {
		l.packets = log.Position{Topic: at.Exchange, Partition: s.partition() - s.lanes, Offset: l.Lane.Exchange}
		l.inbox.Reread = func(offset int64) ([]byte, error) { return l.reread(ctx, offset) }
	}
	return l, nil
}

// laneTarget is a committer whose commits also hold the lane's packets, and its place among those that it gets.
type laneTarget struct {
	*committer
	lane *LiveLane
}

func (t laneTarget) write(out *output, e *event.Event, again bool) {
	if clock := max(t.writing, t.Clock); e.Time < clock && len(out.Topic.Writers) > 0 && !t.pipeline.MutesClock {
		old := *e
		old.Headers = append(slices.Clip(e.Headers), event.Header{Name: log.ClockHeader, Value: strconv.AppendInt(nil, int64(clock), 10)})
		e = &old
	}
	t.committer.write(out, e, again)
}

func (t laneTarget) commit() error {
	if err := t.await(); err != nil {
		return err
	}
	l := t.lane
	if l.sender != nil {
		l.sender.outbox.Drain()
	}
	if l.inbox != nil {
		l.durable, l.Lane.Exchange = l.Lane.Exchange, l.inbox.Resume(l.packets.Offset)
	}
	return t.committer.commit()
}

// Next is the number of the round to play.
func (l *LiveLane) Next() int64 { return l.Lane.Round + 1 }

// Play does a round and starts its commit. writer goes with its rows.
func (l *LiveLane) Play(ctx context.Context, r *round.Round, writer string) error {
	if l.inbox != nil {
		if err := l.gather(ctx, r.Number); err != nil {
			return err
		}
	}
	if l.sender == nil {
		l.committer.writer, l.committer.draft = writer, log.NewDraft(writer)
	}
	if err := l.play(ctx, r); err != nil {
		return err
	}
	if err := l.target.commit(); err != nil {
		return err
	}
	if l.durable > 0 && time.Since(l.trimmedAt) > trimEvery {
		l.trimmedAt = time.Now()
		if err := l.cluster.Trim(ctx, log.Position{Topic: l.packets.Topic, Partition: l.packets.Partition, Offset: l.durable}); err != nil && ctx.Err() == nil {
			l.env.Logger.Warn("cannot delete the rows that have passed between two stages", "topic", l.packets.Topic, "cause", err)
		}
	}
	return nil
}

// gather reads packets until the round is complete.
func (l *LiveLane) gather(ctx context.Context, number int64) error {
	changed, unwatch := l.cluster.Watch(l.packets.Topic)
	defer unwatch()
	for !l.inbox.Complete(number) {
		fetched, err := l.cluster.Fetch(ctx, l.packets, exchangeFetchBytes, nil)
		if err != nil {
			return err
		}
		if fetched.Expired > 0 {
			return l.lostPackets()
		}
		for _, e := range fetched.Events {
			if err := l.inbox.Add(e.Offset, e.Body); err != nil {
				return err
			}
		}
		if fetched.Next > l.packets.Offset {
			l.packets.Offset = fetched.Next
		} else if err := l.Rest(ctx, changed); err != nil {
			return err
		}
	}
	return nil
}

func (l *LiveLane) reread(ctx context.Context, offset int64) ([]byte, error) {
	fetched, err := l.cluster.Fetch(ctx, log.Position{Topic: l.packets.Topic, Partition: l.packets.Partition, Offset: offset}, 1, nil)
	if err != nil {
		return nil, err
	}
	if len(fetched.Events) == 0 || fetched.Events[0].Offset != offset {
		return nil, l.lostPackets()
	}
	return fetched.Events[0].Body, nil
}

func (l *LiveLane) lostPackets() error {
	return fmt.Errorf("topic %s, partition %d, no longer has rows that were yet to be taken", l.packets.Topic, l.packets.Partition)
}

// Settle waits for the commit under way.
func (l *LiveLane) Settle() error { return l.committer.await() }

// Rest waits a while for a signal, unless the commit under way ends first.
func (l *LiveLane) Rest(ctx context.Context, signal <-chan struct{}) (err error) {
	select {
	case <-signal:
	case <-time.After(maxRest):
	case err = <-l.committer.inFlight:
		l.committer.inFlight = nil
	case <-ctx.Done():
		err = ctx.Err()
	}
	return err
}

// Close waits for the commit under way. What has been done since is left to the seat's next owner.
func (l *LiveLane) Close() {
	_ = l.committer.await() // the next owner finds out
	l.store.Close()
	l.cluster.Release(l.committer.lease)
}
