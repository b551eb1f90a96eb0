// Package windows decides which rows belong together and when their result is
// complete. What becomes of the rows is up to a [Fold], so any window works with any fold.
package windows

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/expiry"
)

// Window is a way to cut each group's rows into spans.
type Window interface {
	// Stage gives the step that runs job over these windows. Its State describes the windows alone.
	Stage(job Job) flow.Stage
}

// Job is what a step does with its windows.
type Job struct {
	Group   flow.Group
	NewFold func() Fold
	Forget  time.Duration // for state that the clock would never end; 0 keeps it
}

// Fold turns the rows of a span into the rows of its result.
type Fold interface {
	// Read makes row the current row, and evaluates all that the fold needs of it.
	Read(row *event.Row) error
	NewPane() Pane
	// Finish yields the result of a span. A row that comes with an error is incomplete.
	Finish(pane Pane, span Span, yield func(*event.Row, error))
	// Update adds the current row to a group's pane, and gives the row that
	// results, if any. After an error the pane is as it was.
	Update(pane Pane, group []byte) (*event.Row, error)
}

// Pane holds the folded rows of a span, or of a part of one.
type Pane interface {
	flow.Cell
	// Add takes the fold's current row. After an error the pane is as it was.
	Add() error
	// Merge takes all the rows of other, which stays as it is. Their order does not matter.
	Merge(other Pane)
	Reset()
}

// Span names one result.
type Span struct {
	Group      []byte
	Start, End event.Time
	At         event.Time // the time of its rows
	Early      bool       // more may yet be added
}

// halfOpen is the span [start, end), whose rows have the time of its last instant.
func halfOpen(group []byte, start, end event.Time) Span {
	return Span{Group: group, Start: start, End: end, At: end - 1}
}

var errOutOfTime = errors.New("the event's window reaches outside the years 1678 to 2262")

// fits reports whether there is room on both sides of t for a window of that size.
func fits(t event.Time, size time.Duration) bool {
	return t.Add(-size) != event.MinTime && t.Add(size) != event.MaxTime
}

// maxSparePanes bounds the empty panes that a step keeps for reuse.
const maxSparePanes = 4096

// usualKey is a length beyond which a group's key is worth checking against its limit.
const usualKey = 64 << 10

// runner is what every kind of window needs as it runs.
type runner struct {
	env     flow.Env
	groupBy flow.Group
	fold    Fold
	emitted *expiry.Emitted // nil in a step that has no windows
	deliver func(*event.Row, error)
	group   []byte // of the current row
	scratch []byte
	spare   []Pane
}

func newRunner(env flow.Env, job Job) runner {
	return runner{env: env, groupBy: job.Group, fold: job.NewFold(), deliver: func(row *event.Row, err error) {
		if err != nil {
			env.Fail(row, err)
			return
		}
		env.Emit(row)
	}}
}

// read evaluates all that is needed of row, before any state is touched.
func (r *runner) read(row *event.Row) error {
	r.group = r.group[:0]
	for _, expr := range r.groupBy.Exprs { // Group.AppendKey, without the call and the copy of the Group
		value, err := expr.Eval(row)
		if err != nil {
			return err
		}
		r.group = value.AppendKey(r.group)
	}
	if len(r.group) > usualKey {
		if _, err := r.groupBy.AppendKey(r.group[:0], row); err != nil {
			return err
		}
	}
	return r.fold.Read(row)
}

// mayBeEmitted reports whether emitted may have an entry for the row. If so, r.group is the row's group.
func (r *runner) mayBeEmitted(row *event.Row) bool {
	return !r.emitted.Empty() && r.readGroup(row)
}

// readGroup sets r.group. It reports false for a row that Process will fail.
func (r *runner) readGroup(row *event.Row) bool {
	var err error
	r.group, err = r.groupBy.AppendKey(r.group[:0], row)
	return err == nil
}

// add puts the current row into pane, which is under key in table. A cell that
// was made just for a row that fails is taken away again.
func add(pane Pane, table flow.Table, key []byte, made bool) error {
	err := pane.Add()
	if err != nil && made {
		table.Delete(key)
	}
	return err
}

func (r *runner) emit(pane Pane, span Span) { r.fold.Finish(pane, span, r.deliver) }

// show yields the result that panes would give together. It works on a copy,
// so that looking changes nothing, and reports whether to go on.
func (r *runner) show(span Span, yield func(*event.Row) bool, panes ...Pane) bool {
	total, more := r.fold.NewPane(), true
	for _, pane := range panes {
		total.Merge(pane)
	}
	span.Early = true
	r.fold.Finish(total, span, func(row *event.Row, _ error) { more = more && yield(row) })
	return more
}

func (r *runner) newPane() Pane {
	last := len(r.spare) - 1
	if last < 0 {
		return r.fold.NewPane()
	}
	pane := r.spare[last]
	r.spare = r.spare[:last]
	return pane
}

// release takes back a pane, or nil, that no cell refers to any more.
func (r *runner) release(pane Pane) {
	if pane != nil && len(r.spare) < maxSparePanes {
		pane.Reset()
		r.spare = append(r.spare, pane)
	}
}

const (
	timeSize = 8
	signBit  = 1 << 63 // flipped, so that times before 1970 sort first
)

// keyAt gives the key of a group at a time. It lasts until the next key is made.
func (r *runner) keyAt(group []byte, t event.Time) []byte {
	r.scratch = appendTime(append(r.scratch[:0], group...), t)
	return r.scratch
}

// ownKeyAt is keyAt for the group of the current row, which it need not copy.
func (r *runner) ownKeyAt(t event.Time) []byte {
	key := appendTime(r.group, t)
	r.group = key[:len(r.group)]
	return key
}

func appendTime(key []byte, t event.Time) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(t)^signBit)
}

// splitKey undoes keyAt.
func splitKey(key []byte) (group []byte, t event.Time) {
	cut := len(key) - timeSize
	return key[:cut], event.Time(binary.BigEndian.Uint64(key[cut:]) ^ signBit)
}
