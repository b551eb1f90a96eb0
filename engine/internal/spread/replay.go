package spread

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/round"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

const fetchBytes = 1 << 20

// Replay plays a pipeline's rounds again in this process, under any definition.
// For offsets that the journal does not cover it cuts rounds of its own.
type Replay struct {
	env      Env
	pipeline Pipeline
	watcher  task.Watcher
	ensemble *task.Ensemble
	book     *book // its own
	keeper   *keeper
	arrears  *task.Arrears // nil unless the state is to take over
	extents  map[string][]log.Extent

	// journaled names its inputs that the live pipeline reads too.
	journaled map[string]bool

	live    *book // nil if the pipeline has never run
	done    int64 // the last round that the live lanes had played, when live was read
	journal log.Position
	played  int64 // the last of the live rounds
	total   int64 // of the offsets to read
}

// NewReplay starts from where the live pipeline once started.
func (env Env) NewReplay(ctx context.Context, p Pipeline, watcher task.Watcher) (_ *Replay, err error) {
	r := &Replay{env: env, pipeline: p, watcher: watcher, journaled: map[string]bool{}}
	if err := r.look(ctx); err != nil {
		return nil, err
	}
	r.book, err = newBook(env.Log, p, func(topic log.Topic, latest bool) ([]int64, error) {
		if in := r.liveInput(topic.Name); in != nil && in.misfit(topic.ID, int(topic.Partitions)) == "" {
			if r.journaled[topic.Name] = true; latest || !r.live.StartLatest {
				return slices.Clone(in.Starts), nil
			}
		}
		return env.beginNow(topic, stream.Hidden(topic.Name))
	})
	if err != nil {
		return nil, err
	}
	if r.extents, err = env.Cluster.Extents(ctx, r.book.topics()...); err != nil {
		return nil, err
	}
	for _, in := range r.book.Inputs {
		r.survey(in)
	}
	if r.Ran() {
		r.journal = log.Position{Topic: task.JournalTopic(p.ID), Offset: r.live.Journal}
	}
	r.keeper = newKeeper(r.book, p.Pipeline)
	if r.ensemble, err = task.NewEnsemble(env.Env, env.Cluster, p.Pipeline, watcher); err != nil {
		return nil, err
	}
	if r.Ran() && !r.live.KeysByValue {
		r.book.KeysByValue = false
		r.ensemble.KeepKeysAsWritten()
	}
	if err := r.holdSurveyed(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// survey notes how much of an input there is to read, how much of that comes first, and what has expired.
func (r *Replay) survey(in *bookInput) {
	for p, next := range in.Next {
		extent := r.extents[in.Topic][p]
		r.total, in.Ahead = r.total+extent.Stable-next, append(in.Ahead, extent.Stable)
		if next < extent.First && !stream.Hidden(in.Topic) {
			first := log.Position{Topic: in.Topic, Partition: int32(p), Offset: extent.First}
			r.watcher.Missing(task.DescribeExpiry(log.Expiry{Position: first, Count: extent.First - next}))
		}
	}
	if live := r.liveInput(in.Topic); r.journaled[in.Topic] {
		in.Ahead, in.Joined = live.Ahead, live.Joined
	}
}

// look finds out where the live pipeline stands.
func (r *Replay) look(ctx context.Context) error {
	if err := r.env.Cluster.Sync(ctx); err != nil {
		return err
	}
	live, err := readBook(r.env.Log, r.pipeline.ID)
	if live == nil {
		return err
	}
	if r.live != nil && r.live.Generation != live.Generation {
		return fmt.Errorf("pipeline %s was reset or rebuilt meanwhile", live.Name)
	}
	reports, err := live.reports(r.env.Log)
	if err == nil {
		r.live, r.done = live, min(reports.Done(), live.Issued)
	}
	return err
}

// Ran reports whether the pipeline has been loaded on this cluster.
func (r *Replay) Ran() bool { return r.live != nil }

// liveInput is nil unless the live pipeline reads a topic of this name.
func (r *Replay) liveInput(topic string) *bookInput {
	if !r.Ran() {
		return nil
	}
	return r.live.input(topic)
}

// ToLive goes on to the last round that all live lanes have played.
func (r *Replay) ToLive(ctx context.Context) error {
	if r.arrears != nil {
		if err := r.arrears.Look(ctx, r.returned(), 0); err != nil {
			return err
		}
	}
	return r.toRound(ctx, r.done)
}

// Rebuild says that the state is to take over. It comes before anything is played.
func (r *Replay) Rebuild(arrears *task.Arrears) {
	r.arrears = arrears
	r.ensemble.Rebuild(arrears)
}

// ReadAhead does nothing, as a topic that the live pipeline does not read always comes first, whole.
func (r *Replay) ReadAhead() {}

// returned is the offset in the return topic up to which all live lanes have played.
func (r *Replay) returned() int64 {
	topic := aside.ReturnTopic(r.pipeline.ID)
	for _, open := range r.live.Open {
		for span := range open.Spans() {
			if open.Number > r.done && span.Topic == topic {
				return span.Offset
			}
		}
	}
	return r.live.input(topic).Next[0]
}

// ToEnd goes on through all that was stored when the replay began.
func (r *Replay) ToEnd(ctx context.Context) error {
	if r.Ran() {
		if err := r.toRound(ctx, r.live.Issued); err != nil {
			return err
		}
	}
	return r.cutAndPlay(ctx, func(topic string, p int) int64 { return r.extents[topic][p].Stable })
}

// Flush emits all that is open.
func (r *Replay) Flush(ctx context.Context) error { return r.play(ctx, round.Round{Flush: true}) }

// toRound plays the journal up to a round. A topic that the live pipeline does not read comes first, whole.
func (r *Replay) toRound(ctx context.Context, last int64) error {
	err := r.bridge(ctx, func(topic string) []int64 { return r.book.input(topic).Ahead })
	if err != nil || r.played >= last {
		return err
	}
	ends, err := r.env.Cluster.Extents(ctx, r.journal.Topic)
	if err != nil {
		return err
	}
	err = r.env.readUpTo(ctx, &r.journal, ends[r.journal.Topic][0].Written, func(entry *event.Event, _ string) (bool, error) {
		var next round.Round
		if err := json.Unmarshal(entry.Body, &next); err != nil {
			return false, fmt.Errorf("%w: journal entry %d: %w", log.ErrCorrupt, entry.Offset, err)
		}
		if next.Number > last {
			return false, nil
		}
		r.missRounds(next.Number - 1)
		r.played = next.Number
		return true, r.repeat(ctx, next)
	})
	if err == nil {
		r.missRounds(last)
	}
	return err
}

func (r *Replay) missRounds(upTo int64) {
	if upTo > r.played {
		r.watcher.Missing(fmt.Sprintf("%d entries of the journal (the order of events, silences and flushes) have expired", upTo-r.played))
		r.played = upTo
	}
}

// repeat plays what this definition reads of a live round: its tables, and then the rest in the round's order.
func (r *Replay) repeat(ctx context.Context, live round.Round) error {
	next := live
	next.Inputs = nil
	for _, clocked := range []bool{false, true} {
		for _, stretch := range live.Inputs {
			if in := r.book.input(stretch.Topic); r.journaled[stretch.Topic] && live.Number > in.Joined && clocked == (in.Clock != nil) {
				next.Inputs = append(next.Inputs, stretch)
			}
		}
	}
	if err := r.bridge(ctx, func(topic string) []int64 { return next.Stretch(topic).From }); err != nil {
		return err
	}
	r.keeper.repeat(&next)
	if err := r.play(ctx, next); err != nil {
		return err
	}
	return r.capWhere(ctx, event.MaxTime, func(in *keptInput) bool { return in.Surveyed == live.Number })
}

// bridge reads each topic up to some offsets. One that has none stays where it is.
func (r *Replay) bridge(ctx context.Context, ends func(topic string) []int64) error {
	return r.cutAndPlay(ctx, func(topic string, p int) int64 {
		if offsets := ends(topic); offsets != nil {
			return offsets[p]
		}
		return 0
	})
}

// cutAndPlay plays rounds of its own until every partition has come to its end.
func (r *Replay) cutAndPlay(ctx context.Context, end func(topic string, partition int) int64) error {
	for {
		inputs, _ := r.book.cut(r.extents, end)
		if inputs == nil {
			return nil
		}
		if err := r.play(ctx, round.Round{Inputs: inputs}); err != nil {
			return err
		}
	}
}

func (r *Replay) play(ctx context.Context, next round.Round) error {
	next.Seq = r.book.Seq
	if err := errors.Join(ctx.Err(), r.ensemble.Play(ctx, next)); err != nil {
		return err
	}
	r.book.record(&next)
	r.keeper.gather(r.ensemble.Reports())
	r.watcher.Progress(int64(r.book.Seq-1), r.total)
	return nil
}

// Counted is what the replay has read and written so far.
func (r *Replay) Counted() status.Counts { return r.ensemble.Reports().Counts() }

// Inspect looks at the state of the groups with this key, or of all.
func (r *Replay) Inspect(key *string, yield func(task.Inspection) error) error {
	return r.ensemble.Inspect(key, yield)
}

// Close drops what the replay spilled.
func (r *Replay) Close() error { return r.ensemble.Close() }

// LiveRows yields the rows that the live pipeline wrote in the rounds that ToLive plays.
func (r *Replay) LiveRows(ctx context.Context, yield func([]event.Event) error) error {
	live, err := r.env.follow(r.live, r.pipeline)
	if err != nil {
		return err
	}
	var topics []string
	for _, out := range live.To {
		topics = append(topics, out.Topic.Name)
	}
	extents, err := r.env.Cluster.Extents(ctx, slices.Compact(slices.Sorted(slices.Values(topics)))...)
	if err != nil {
		return err
	}
	prefix := r.live.writerPrefix()
	for topic, partitions := range extents {
		if slices.ContainsFunc(partitions, func(e log.Extent) bool { return e.First > 0 }) {
			r.watcher.Missing(task.DescribeExpiredRows(topic))
		}
		for p, extent := range partitions {
			from := log.Position{Topic: topic, Partition: int32(p), Offset: extent.First}
			err := r.env.readUpTo(ctx, &from, extent.Written, func(row *event.Event, writer string) (bool, error) {
				text, ours := strings.CutPrefix(writer, prefix)
				if number, _ := strconv.ParseInt(text, 10, 64); !ours || number > r.done {
					return true, nil
				}
				return true, yield([]event.Event{*row})
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// readUpTo moves at over the events below end for as long as take takes them, and waits for open transactions.
func (env Env) readUpTo(ctx context.Context, at *log.Position, end int64, take func(e *event.Event, writer string) (bool, error)) error {
	return await(ctx, nil, func() (bool, error) {
		for at.Offset < end {
			fetched, err := env.Cluster.Fetch(ctx, *at, fetchBytes, nil)
			if err != nil || fetched.Next <= at.Offset {
				return false, err
			}
			for i := range fetched.Events {
				var writer string
				if fetched.Writers != nil {
					writer = fetched.Writers[i]
				}
				at.Offset = fetched.Events[i].Offset
				if taken, err := take(&fetched.Events[i], writer); !taken || err != nil {
					return true, err
				}
			}
			at.Offset = fetched.Next
		}
		return true, nil
	})
}
