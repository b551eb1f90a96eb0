// Package spread runs a plan in several processes that share a [log.Cluster].
//
// A cluster orders events only within a partition, so each pipeline has a
// conductor, which cuts its inputs into rounds and decides all that depends on
// timing. The pipeline's lanes play those rounds, each at its own pace and in
// whichever process the cluster gives it to. They tell each other where they
// stand through their checkpoints, and the cluster fences former owners.
package spread

import (
	"context"
	"fmt"
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/exchange"
	"github.com/weir/weir/engine/internal/round"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

const bookVersion = 2

// book is the conductor's checkpoint, and says which pipeline goes by its name.
// docs/internals/checkpoints.md describes it.
type book struct {
	Version int    `json:"version"`
	Name    string `json:"name"` // the pipeline's ID
	// Life is new when the pipeline starts from nothing, and Generation also when
	// its state is rebuilt. Lanes and their topics belong to one generation.
	Life       string `json:"life"`
	Generation string `json:"generation"`
	// Definition names the note that holds the file which every process must follow.
	Definition string       `json:"definition"`
	Lanes      int32        `json:"lanes"`
	Stages     int          `json:"stages"`
	State      []string     `json:"state,omitempty"` // what each step with state holds
	Inputs     []*bookInput `json:"inputs"`

	KeysByValue bool  `json:"keys_by_value,omitempty"` // false for state of store format 1
	StartLatest bool  `json:"start_latest,omitempty"`
	Journal     int64 `json:"journal"` // the offset of the first round

	Issued  int64         `json:"issued"` // the number of the last round
	Seq     uint64        `json:"seq"`    // of the next
	Open    []round.Round `json:"open,omitempty"`
	Flushed bool          `json:"flushed,omitempty"`
	// Answered is the stamp of the last request that the rounds so far meet.
	Answered int64 `json:"answered,omitempty"`
}

// bookInput is one topic that the rounds cover. Those that lanes read whole come first.
type bookInput struct {
	Topic  string  `json:"topic"`
	ID     uint64  `json:"id"`
	Starts []int64 `json:"starts"`
	Next   []int64 `json:"next"`
	// A topic that a takeover brought in was read up to Ahead before all else. The rounds after Joined have the rest.
	Ahead  []int64 `json:"ahead,omitempty"`
	Joined int64   `json:"joined,omitempty"`
	// The rest is set for a topic whose events move a clock.
	Time   string       `json:"time,omitempty"`
	Clock  *clock.Topic `json:"clock,omitempty"`
	Floors []event.Time `json:"floors,omitempty"` // as last told to the lanes
	// The journal does not say what the clock would have waited for while the file
	// stated a lateness or nothing could be late, nor up to the round Surveyed. A replay holds it there by itself.
	StatedLateness bool  `json:"stated_lateness,omitempty"`
	NeverLate      bool  `json:"never_late,omitempty"`
	Surveyed       int64 `json:"surveyed,omitempty"`
}

// misfit says why the offsets are no longer those of the topic with this id and width, or nothing.
func (in *bookInput) misfit(id uint64, partitions int) string {
	switch {
	case id != in.ID:
		return fmt.Sprintf("topic %s has been deleted since the pipeline first read it", in.Topic)
	case partitions != len(in.Next):
		return fmt.Sprintf("topic %s has %d partitions, and had %d when the pipeline first read it", in.Topic, partitions, len(in.Next))
	}
	return ""
}

// needsReset is the error for a cause that nothing else will mend.
func (b *book) needsReset(cause string) error {
	return fmt.Errorf("%s; to start again, publishing all rows anew: weir run FILE --reset %s", cause, b.Name)
}

// ownersOf starts the names of all of a pipeline's checkpoints.
func ownersOf(pipeline string) string  { return task.Owner(pipeline) + "/" }
func bookOwner(pipeline string) string { return ownersOf(pipeline) + "book" }

// readBook gives nil if the pipeline has never been loaded.
func readBook(l log.Log, pipeline string) (*book, error) {
	checkpoint, err := l.Checkpoint(bookOwner(pipeline))
	if err != nil {
		return nil, err
	}
	return parseBook(pipeline, checkpoint)
}

func mustReadBook(l log.Log, pipeline string) (*book, error) {
	b, err := readBook(l, pipeline)
	if b == nil && err == nil {
		err = fmt.Errorf("pipeline %s has never run on this cluster", pipeline)
	}
	return b, err
}

func parseBook(pipeline string, checkpoint log.Checkpoint) (*book, error) {
	if checkpoint.Data == nil {
		return nil, nil
	}
	b := &book{}
	if err := json.Unmarshal(checkpoint.Data, b); err != nil {
		return nil, fmt.Errorf("%w: the checkpoint of pipeline %s: %w", log.ErrCorrupt, pipeline, err)
	}
	if b.Version > bookVersion {
		return nil, fmt.Errorf("pipeline %s was stored by a newer Weir, in checkpoint format %d", pipeline, b.Version)
	}
	return b, nil
}

func (b *book) checkpoint() (*log.Checkpoint, error) {
	b.Version = bookVersion
	data, err := json.Marshal(b)
	return &log.Checkpoint{Data: data}, err
}

func (b *book) input(topic string) *bookInput {
	if i := slices.IndexFunc(b.Inputs, func(in *bookInput) bool { return in.Topic == topic }); i >= 0 {
		return b.Inputs[i]
	}
	return nil
}

func (b *book) topics() (names []string) {
	for _, in := range b.Inputs {
		names = append(names, in.Topic)
	}
	return names
}

// extents asks where the inputs stand. It fails if one has been changed so that going on would skip some of its events.
func (b *book) extents(ctx context.Context, cluster log.Cluster) (map[string][]log.Extent, error) {
	extents, err := cluster.Extents(ctx, b.topics()...)
	if err != nil {
		return nil, err
	}
	for _, in := range b.Inputs {
		topic, err := cluster.Topic(in.Topic)
		if err != nil {
			return nil, err
		}
		if cause := in.misfit(topic.ID, len(extents[in.Topic])); cause != "" {
			return nil, b.needsReset(cause)
		}
		for p, extent := range extents[in.Topic] {
			if extent.Written < in.Next[p] {
				return nil, b.needsReset(fmt.Sprintf("partition %d of topic %s ends before offset %d, so it has been created anew or has lost events", p, in.Topic, in.Next[p]))
			}
		}
	}
	return extents, nil
}

// record moves the book past a round.
func (b *book) record(r *round.Round) {
	b.Seq, b.Flushed = r.Seq+uint64(r.Len()), r.Flush || b.Flushed && r.Len() == 0
	for _, stretch := range r.Inputs {
		if in := b.input(stretch.Topic); in != nil {
			copy(in.Next, stretch.To)
		}
	}
}

// cut gives the inputs of the next round, of what lies below end.
func (b *book) cut(extents map[string][]log.Extent, end func(topic string, partition int) int64) (inputs []round.Stretch, more bool) {
	backlogs := make([]round.Backlog, len(b.Inputs))
	for i, in := range b.Inputs {
		backlogs[i] = round.Backlog{Topic: in.Topic, Next: in.Next, Urgent: in.Clock == nil}
		for p := range in.Next {
			backlogs[i].First = append(backlogs[i].First, extents[in.Topic][p].First)
			backlogs[i].End = append(backlogs[i].End, end(in.Topic, p))
		}
	}
	return round.Cut(backlogs, roundSize*int64(b.Lanes))
}

// roundSize is the most offsets that a round has for each lane, and so bounds what a crash makes one do again.
const roundSize = 32 << 10

func (b *book) post(at task.Seat) task.Post {
	suffix := b.Name + "." + b.Generation
	return task.Post{
		Seat: at, Owner: fmt.Sprintf("%s%s/%d/%d", ownersOf(b.Name), b.Generation, at.Stage, at.Lane),
		Changelog: log.InternalPrefix + "state." + suffix, Exchange: log.InternalPrefix + "exchange." + suffix,
		KeysByValue: b.KeysByValue,
	}
}

func (b *book) posts() (posts []task.Post) {
	for stage := range b.Stages {
		for lane := range b.Lanes {
			posts = append(posts, b.post(task.Seat{Stage: stage, Lane: lane}))
		}
	}
	return posts
}

// generationTopics lists the changelog and, if there are several stages, the topic between them.
func (b *book) generationTopics(maxRow int) []log.TopicConfig {
	at := b.post(task.Seat{})
	topics := []log.TopicConfig{{Name: at.Changelog, Partitions: b.Lanes * int32(b.Stages), Compact: true}}
	if b.Stages > 1 {
		topics = append(topics, log.TopicConfig{Name: at.Exchange, Partitions: b.Lanes * int32(b.Stages-1), MaxSize: maxRow + exchange.Overhead})
	}
	return topics
}

func (b *book) reports(l log.Log) (task.Reports, error) {
	reports := make(task.Reports, b.Stages)
	for _, at := range b.posts() {
		report, err := task.ReportOf(l, b.Name, at.Owner)
		if err != nil {
			return nil, err
		}
		reports[at.Stage] = append(reports[at.Stage], report)
	}
	return reports, nil
}

// writer is what a live row says of where it came from, so that a replay can be compared with it.
func (b *book) writer(number int64) string { return fmt.Sprint(b.writerPrefix(), number) }
func (b *book) writerPrefix() string       { return ownersOf(b.Name) + b.Life + "/" }

// laneTopic has a partition for each of a pipeline's lanes, and no events. It is for the cluster to deal out.
func laneTopic(p *plan.Pipeline) log.TopicConfig { return lanesTopic(p.ID, task.ShapeOf(p).Lanes) }

func lanesTopic(id string, lanes int32) log.TopicConfig {
	return log.TopicConfig{Name: fmt.Sprintf("%slanes.%s.%d", log.InternalPrefix, id, lanes), Partitions: lanes}
}

// jobTopic is such a topic for a source or sink.
func jobTopic(connector string) log.TopicConfig {
	return log.TopicConfig{Name: log.InternalPrefix + "job." + connector, Partitions: 1}
}
