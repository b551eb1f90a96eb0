package task

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/engine/internal/round"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// uploadBytes is how much state one commit of a takeover carries.
const uploadBytes = 8 << 20

// Ensemble is all the seats of a pipeline in one process, for a replay. They
// play each round one after another, and packets pass between them in memory.
type Ensemble struct {
	cluster log.Cluster
	stages  [][]*replayLane
	played  int64
	fault   error
}

type replayLane struct {
	lane
	viewer viewer
}

// NewEnsemble starts p from nothing.
func NewEnsemble(env work.Env, cluster log.Cluster, p *plan.Pipeline, watcher Watcher) (*Ensemble, error) {
	shape := ShapeOf(p)
	e := &Ensemble{cluster: cluster, stages: make([][]*replayLane, shape.Stages())}
	for stage := range e.stages {
		send := func(to int32, packet []byte) {
			e.fault = errors.Join(e.fault, e.stages[stage+1][to].inbox.Add(0, packet))
		}
		for number := range shape.Lanes {
			l := &replayLane{viewer: viewer{watcher: watcher}}
			if err := l.open(env, cluster, seatIn(p, Seat{stage, number}), nil, &l.viewer, send); err != nil {
				return nil, errors.Join(err, e.Close())
			}
			e.stages[stage] = append(e.stages[stage], l)
			l.viewer.task, l.failures = l.task, e.stages[0][0].failures // one lane fails an event, and another takes it back
		}
	}
	return e, nil
}

// Rebuild says that the state is to take over. It comes before anything is played.
func (e *Ensemble) Rebuild(arrears *Arrears) {
	arrears.ledger = e.stages[0][0].failures
	for _, l := range slices.Concat(e.stages...) {
		l.arrears = arrears
	}
}

// Play does a round, whatever its number.
func (e *Ensemble) Play(ctx context.Context, r round.Round) error {
	e.played++
	r.Number = e.played
	for _, lanes := range e.stages {
		for _, l := range lanes {
			if err := l.play(ctx, &r); err != nil {
				return err
			}
			if err := errors.Join(e.fault, l.store.Err(), l.viewer.deliverRows(), l.Pause()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Reports has one for each seat, by stage and lane. They are valid until the next Play.
func (e *Ensemble) Reports() Reports {
	reports := make(Reports, len(e.stages))
	for stage, lanes := range e.stages {
		for _, l := range lanes {
			reports[stage] = append(reports[stage], Report{l.record})
		}
	}
	return reports
}

// Inspect looks at the state of the groups with this key, or of all.
func (e *Ensemble) Inspect(key *string, yield func(Inspection) error) error {
	for _, lanes := range e.stages {
		for _, l := range lanes {
			if err := errors.Join(yield(l.inspect(key)), l.store.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Upload stores a seat's state at its post, as that of a lane which has played
// the live round with this number, and will start the next at seq.
func (e *Ensemble) Upload(ctx context.Context, at Post, number int64, seq uint64, counts status.Counts) error {
	l := e.stages[at.Stage][at.Lane]
	if err := l.viewer.spill(); err != nil {
		return err
	}
	view, lease, err := e.cluster.ClaimState(ctx, at.Owner, at.Changelog, l.seat.partition())
	if err != nil {
		return err
	}
	defer e.cluster.Release(lease)
	ids, err := l.env.Log.Blobs()
	if err != nil {
		return err
	}
	commit, size := log.Commit{Lease: lease}, 0
	for _, id := range ids {
		if id.Space != l.Space {
			continue
		}
		data, err := l.env.Log.Blob(id)
		if err != nil {
			return err
		}
		commit.Put = append(commit.Put, log.Blob{ID: id, Data: data})
		if size += len(data); size >= uploadBytes {
			if _, err := view.Commit(commit).Wait(); err != nil {
				return err
			}
			commit.Put, size = nil, 0
		}
	}
	r := *l.record
	r.Lane, r.Cursor, r.Counts = &laneRecord{Round: number, Upstream: l.Lane.Upstream}, seq, counts
	if commit.Checkpoint, err = r.checkpoint(); err == nil {
		_, err = view.Commit(commit).Wait()
	}
	return err
}

// Close drops what the lanes spilled.
func (e *Ensemble) Close() (err error) {
	for _, lanes := range e.stages {
		for _, l := range lanes {
			err = errors.Join(err, l.viewer.Close())
		}
	}
	return err
}
