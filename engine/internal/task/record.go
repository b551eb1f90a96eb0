package task

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/chain"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

const recordVersion = 2

// record is a pipeline's checkpoint. docs/internals/checkpoints.md describes it.
type record struct {
	Version  int    `json:"version"`
	Space    string `json:"space"`
	Manifest []byte `json:"manifest,omitempty"`

	Inputs []*inputRecord `json:"inputs"`
	Steps  []*chain.Saved `json:"steps"`
	NextID int            `json:"next_id"`
	// Turns counts the rows written to each output topic, for round robin.
	Turns       map[string]*int64 `json:"turns"`
	StartLatest bool              `json:"start_latest,omitempty"`
	KeysByValue bool              `json:"keys_by_value,omitempty"` // see keyBy
	Counts      status.Counts     `json:"counts"`

	Born    uint64     `json:"born"`    // rows from before this Seq are those of a life that was reset
	Cursor  uint64     `json:"cursor"`  // the Seq after the last event consumed
	Arrived event.Time `json:"arrived"` // of that event
	Newest  event.Time `json:"newest"`  // the latest time of any
	// The journal's entries start at the offset Journal. Moves counts them.
	Journal int64 `json:"journal"`
	Moves   int64 `json:"moves"`

	Clock  event.Time `json:"clock"`  // of the output
	Marked event.Time `json:"marked"` // the last Clock that the output's readers were told
	// While the output is Silent, its time has gone on to Passed. MarkedSilent is what its readers were last told.
	Passed       event.Time `json:"passed,omitempty"`
	Silent       bool       `json:"silent,omitempty"`
	MarkedSilent bool       `json:"marked_silent,omitempty"`
	// Busy and Flushing mark a checkpoint from the middle of a release of due rows.
	Busy     bool `json:"busy,omitempty"`
	Flushing bool `json:"flushing,omitempty"`
	Flushed  bool `json:"flushed,omitempty"` // no event has come since the last flush

	Lane *laneRecord `json:"lane,omitempty"`

	places stream.Places
}

// inputRecord is one topic that the pipeline reads, hidden ones included.
type inputRecord struct {
	Topic  string       `json:"topic"`
	ID     uint64       `json:"id"`
	Starts []int64      `json:"starts"`
	Time   string       `json:"time,omitempty"`
	Clock  *clock.Topic `json:"clock,omitempty"`
	// The journal does not say what the clock would have waited for while the file
	// stated a lateness or nothing could be late, nor before the Seq Surveyed. A replay looks ahead by itself there.
	StatedLateness bool   `json:"stated_lateness,omitempty"`
	NeverLate      bool   `json:"never_late,omitempty"`
	Surveyed       uint64 `json:"surveyed,omitempty"`
}

// reading is the time of the output.
func (r *record) reading() clock.Reading {
	if r.Silent {
		return clock.Reading{Clock: r.Clock, Passed: r.Passed}
	}
	return clock.At(r.Clock)
}

// Owner is the name under which a pipeline commits.
func Owner(pipeline string) string { return "pipeline/" + pipeline }

// newborn is the record of a pipeline that has done nothing, and has no inputs or steps yet.
func newborn(l log.Log, pipeline string) *record {
	return &record{
		Space: Owner(pipeline) + "/" + rand.Text()[:12],
		Born:  l.Head(), Cursor: 1, Newest: event.MinTime, Clock: event.MinTime, Marked: event.MinTime, Flushed: true,
		KeysByValue: true,
	}
}

// load returns nil if the pipeline has no checkpoint.
func load(l log.Log, pipeline string) (*record, error) { return loadAs(l, pipeline, Owner(pipeline)) }

func loadAs(l log.Log, pipeline, owner string) (*record, error) {
	checkpoint, err := l.Checkpoint(owner)
	if err != nil || checkpoint.Data == nil {
		return nil, err
	}
	return parseRecord(pipeline, checkpoint)
}

// NeededBlobs lists the state that a pipeline's checkpoint names.
func NeededBlobs(owner string, c log.Checkpoint) ([]log.BlobID, error) {
	pipeline, is := strings.CutPrefix(owner, Owner(""))
	if !is || c.Data == nil {
		return nil, nil
	}
	r, err := parseRecord(pipeline, c)
	if err != nil {
		return nil, err
	}
	return state.NeededBlobs(r.Space, r.Manifest)
}

func parseRecord(pipeline string, checkpoint log.Checkpoint) (*record, error) {
	r := &record{}
	if err := json.Unmarshal(checkpoint.Data, r); err != nil {
		return nil, fmt.Errorf("%w: the checkpoint of pipeline %s: %w", log.ErrCorrupt, pipeline, err)
	}
	if r.Version > recordVersion {
		return nil, fmt.Errorf("pipeline %s was stored by a newer Weir, in checkpoint format %d", pipeline, r.Version)
	}
	for _, in := range r.Inputs {
		if place := stream.PlaceIn(checkpoint.Positions, in.Topic); place != nil {
			r.places = append(r.places, place)
		}
	}
	return r, nil
}

func (r *record) checkpoint() (*log.Checkpoint, error) {
	r.Version = recordVersion
	data, err := json.Marshal(r)
	return &log.Checkpoint{Positions: r.places.Positions(), Data: data}, err
}

func (r *record) input(topic string) *inputRecord {
	for _, in := range r.Inputs {
		if in.Topic == topic {
			return in
		}
	}
	return nil
}
