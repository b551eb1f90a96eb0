// Package chain runs a pipeline's steps: rows and clocks go in, rows come out.
// It does no I/O of its own and never reads the wall clock.
package chain

import (
	"slices"
	"strconv"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/internal/plan"
)

// Chain is the running steps of one pipeline.
//
// Rows are pushed through one at a time, and what is due is released one timer
// or held row at a time, earlier steps first. Between any two of these all
// state can be put in the store and the Saved records, and what is still due follows
// from them alone. So the chain can be saved at any pause, even in the middle
// of a flush of millions of rows, and goes on from there with the same rows in
// the same order.
type Chain struct {
	// KeysAsWritten is set on each row that a step is given.
	KeysAsWritten bool

	stages []*stage
	host   Host
	layout *event.Layout
	// unstowed is the bytes of the events since held rows were last stowed.
	unstowed int
	// made stands in as the Event of rows that steps make.
	made      *event.Event
	releasing Due
	split     split

	// settled says that Advance would do nothing at settledAt. That ends when a
	// step is given something already due, and never holds if the chain is restless.
	settled   bool
	settledAt event.Time
	restless  bool // some step's clock depends on more than the chain's
}

// Host is what a chain runs in.
type Host interface {
	// Output takes a row that has passed every step.
	Output(*event.Row) error
	// SetAside takes a row that goes no further.
	SetAside(Aside)
	// Pause is called where the chain may be saved. An error stops the chain.
	Pause() error
	// SideClock is the clock of a topic that a step joins.
	SideClock(topic string) clock.Reading
}

// Aside is a row that was late or failed.
type Aside struct {
	Row   *event.Row
	Cause error // nil when the row is late
	Step  string
	Entry Entry
	// Silence says that a late row is so only because silence has moved time on.
	Silence bool
}

// Saved is what is stored of a step beside its tables and queues.
type Saved struct {
	Name  string `json:"name"`
	State string `json:"state,omitempty"`
	// ID prefixes the step's tables and queues, and stays when other steps come and go.
	ID    int        `json:"id"`
	In    int64      `json:"in"`
	Out   int64      `json:"out"`
	Clock event.Time `json:"clock"`
	// Passed is the furthest that silence has taken time beyond the clock that events gave.
	Passed event.Time `json:"passed"`
	// Waiting and Until are for status only.
	Waiting int64      `json:"waiting,omitempty"`
	Until   event.Time `json:"until,omitempty"`
	// Since is the Seq below which a table's events are previewed.
	Since     uint64 `json:"since,omitempty"`
	Previewed bool   `json:"previewed,omitempty"`
}

// NewSaved is the record of a step that has done nothing.
func NewSaved(step plan.Step, id int) *Saved {
	return &Saved{Name: step.Name, State: step.State, ID: id, Clock: event.MinTime, Passed: event.MinTime}
}

// UnmarshalJSON gives the times that a record lacks their first values.
func (s *Saved) UnmarshalJSON(data []byte) error {
	type fields Saved
	*s = *NewSaved(plan.Step{}, 0)
	return json.Unmarshal(data, (*fields)(s))
}

// Prefix starts the names of the step's tables and queues.
func (s *Saved) Prefix() string { return strconv.Itoa(s.ID) + "/" }

// New opens p's steps, the first of which is at entry. saved has a record for each, and is kept up to date.
func New(p *plan.Pipeline, entry Entry, saved []*Saved, store *state.Store, made *event.Event, host Host) *Chain {
	c := &Chain{host: host, layout: p.Layout, made: made}
	for i, step := range p.Steps {
		s := &stage{Step: step, saved: saved[i], chain: c, store: store, entry: entry, scratch: p.Layout.NewRow()}
		s.open()
		c.stages = append(c.stages, s)
		c.restless = c.restless || s.holder != nil || s.Side != nil && !s.Side.Table
		entry = entry.after(step)
	}
	end := &stage{saved: NewSaved(plan.Step{}, 0), chain: c, entry: entry, operator: flow.OperatorFunc(host.Output)}
	end.Name = OutputStep
	c.stages = append(c.stages, end)
	for i, s := range c.stages[:len(p.Steps)] {
		s.next = c.stages[i+1]
	}
	return c
}

// Push runs a row through the steps.
func (c *Chain) Push(row *event.Row) { c.Enter(0, false, row) }

// Enter hands a row to the step with this index: to its second input if side is set.
func (c *Chain) Enter(step int, side bool, row *event.Row) {
	c.unstowed += len(row.Event.Body)
	if c.unstowed > stowEvery {
		c.stow()
	}
	c.stages[step].accept(row, side)
}

// Due is a timer or a held row.
type Due struct {
	At    event.Time
	Timer []byte // its key
	Held  *event.Event
}

// Releasing is what the rows that come out during Advance are made from.
func (c *Chain) Releasing() Due { return c.releasing }

// Preview shows a row of its table to the step with this index.
func (c *Chain) Preview(step int, row *event.Row) {
	if table, ok := c.stages[step].opened.(flow.TableOperator); ok {
		table.Preview(row)
	}
}

// Settled reports whether Advance to this clock can be left out, if there is no flush and silence is as it was.
func (c *Chain) Settled(at event.Time) bool { return c.settled && at == c.settledAt }

// Advance releases all that is due at the inputs' clock, or with flush all that
// is open, and returns the clock of the chain's output.
func (c *Chain) Advance(now clock.Reading, flush bool) (clock.Reading, error) {
	c.settled, c.settledAt = false, now.Clock
	for _, s := range c.stages {
		if !s.timed {
			continue
		}
		if s.Side != nil && !s.Side.Table {
			now = now.Min(c.host.SideClock(s.Side.Topic))
		}
		s.moveTo(now)
		if flush || s.isDue() {
			if err := s.release(flush); err != nil {
				return now, err
			}
		}
		if s.holder != nil {
			now = now.Min(clock.Reading{Clock: s.holder.OutputClock(now.Clock), Passed: s.holder.OutputClock(now.Passed)})
		}
	}
	c.settled = !c.restless
	return now, nil
}

// DueWithin reports whether moving time on by d may give a row.
func (c *Chain) DueWithin(d time.Duration) bool {
	return slices.ContainsFunc(c.stages, func(s *stage) bool {
		return s.nextDue(s.silenceTrigger()) <= s.furthest().Add(d)
	})
}

// BeforeSave brings the store and the Saved records up to date.
func (c *Chain) BeforeSave() {
	c.stow()
	for _, s := range c.stages {
		s.saved.Waiting, s.saved.Until = s.waiting()
	}
}

// Inspect yields the state of each step that can show it.
func (c *Chain) Inspect(yield func(step plan.Step, row *event.Row) bool) {
	for _, s := range c.stages {
		if inspector, ok := s.opened.(flow.Inspector); ok {
			for row := range inspector.Inspect {
				if !yield(s.Step, row) {
					return
				}
			}
		}
	}
}
