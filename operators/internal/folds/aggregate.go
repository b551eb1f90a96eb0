package folds

import (
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
	"github.com/weir/weir/operators/internal/totals"
	"github.com/weir/weir/operators/internal/windows"
)

// Aggregate makes one row of each span: its group, its window's fields, then Fields.
type Aggregate struct {
	Layout       *event.Layout
	Group        flow.Group
	WindowFields WindowFields
	Fields       []*event.Field
	Results      []flow.Expr // one for each of Fields, over the results of Calls
	Calls        []flow.Call
}

// NewFold starts the fold for one run.
func (a Aggregate) NewFold() windows.Fold {
	fold := &aggregator{
		Aggregate: a,
		out:       a.Layout.NewRow(),
		totals:    make([]event.Value, len(a.Calls)),
		values:    make([]event.Value, len(a.Fields)),
	}
	for i, call := range a.Calls {
		sameArgs := func(other flow.Call) bool { return slices.Equal(other.Args, call.Args) }
		if first := slices.IndexFunc(a.Calls, sameArgs); first < i {
			fold.args = append(fold.args, fold.args[first])
			continue
		}
		args := make([]event.Value, len(call.Args))
		for j, expr := range call.Args {
			fold.inputs = append(fold.inputs, input{expr, &args[j]})
		}
		fold.args = append(fold.args, args)
	}
	for _, result := range a.Results {
		isWhole := func(call flow.Call) bool { return call.Text == result.String() }
		fold.bare = append(fold.bare, slices.IndexFunc(a.Calls, isWhole))
	}
	fold.computes = slices.Contains(fold.bare, -1)
	fold.trial = fold.newTotalsPane()
	for i, accumulator := range fold.trial.accumulators {
		if _, grows := accumulator.(totals.Growing); grows {
			fold.growing = append(fold.growing, i)
		}
	}
	return fold
}

type aggregator struct {
	Aggregate
	row            *event.Row      // the current row
	args           [][]event.Value // of each call, for that row; calls with the same arguments share them
	inputs         []input
	bare           []int // for each result that is just one call, the index of that call; else -1
	growing        []int // the calls whose results grow
	out            *event.Row
	totals, values []event.Value
	computes       bool        // some result is more than a bare aggregate, and so may fail
	trial          *totalsPane // scratch accumulators for resultWithRow
}

// input is an argument to evaluate, and its place in args.
type input struct {
	expr  flow.Expr
	value *event.Value
}

func (a *aggregator) Read(row *event.Row) (err error) {
	a.row = row
	for _, in := range a.inputs {
		if *in.value, err = in.expr.Eval(row); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregator) NewPane() windows.Pane { return a.newTotalsPane() }

func (a *aggregator) newTotalsPane() *totalsPane {
	pane := &totalsPane{fold: a}
	pane.accumulators = slices.Grow(pane.few[:0], len(a.Calls))
	for _, call := range a.Calls {
		pane.accumulators = append(pane.accumulators, call.New())
	}
	return pane
}

func (a *aggregator) Finish(pane windows.Pane, span windows.Span, yield func(*event.Row, error)) {
	a.Group.Start(a.out, span.At, span.Group)
	if a.WindowFields.Start != nil {
		a.out.Set(a.WindowFields.Start, event.Instant(span.Start))
		a.out.Set(a.WindowFields.End, event.Instant(span.End))
	}
	a.WindowFields.setFinal(a.out, span)
	yield(a.out, a.complete(pane.(*totalsPane), current))
}

func (a *aggregator) Update(pane windows.Pane, group []byte) (*event.Row, error) {
	t := pane.(*totalsPane)
	if err := t.check(); err != nil {
		return nil, err
	}
	for _, i := range a.growing {
		if err := t.accumulators[i].(totals.Growing).CheckRunning(); err != nil && !skips(a.args[i]) {
			return nil, fmt.Errorf("%s: %w", a.Calls[i].Text, err)
		}
	}
	a.Group.Start(a.out, a.row.Time, group)
	// The row stands in for its event, so it is as late as that is.
	a.out.Event, a.out.Clock = a.row.Event, a.row.Clock
	if !a.computes {
		t.take()
		return a.out, a.complete(t, current)
	}
	// Adding cannot be undone, so the expressions, which may fail, are evaluated first.
	a.trial.Reset()
	if err := a.complete(t, a.resultWithRow); err != nil {
		return nil, err
	}
	t.take()
	return a.out, nil
}

// reading is a way to get the value of the call with this index.
type reading func(call int, accumulator flow.Accumulator) (event.Value, error)

func current(_ int, accumulator flow.Accumulator) (event.Value, error) { return accumulator.Result() }

// resultWithRow gives the result as it would be with the current row added, and adds nothing.
// It works on a copy, unless the accumulator can answer without one.
func (a *aggregator) resultWithRow(call int, accumulator flow.Accumulator) (event.Value, error) {
	args := a.args[call]
	if skips(args) {
		return accumulator.Result()
	}
	if large, ok := accumulator.(totals.Peeker); ok {
		return large.ResultWith(args)
	}
	copied := a.trial.accumulators[call]
	copied.Merge(accumulator)
	copied.Add(args, a.order())
	return copied.Result()
}

func (a *aggregator) order() flow.Order { return flow.Order{Time: a.row.Time, Turn: a.row.Turn} }

// complete adds the step's own fields to the row. They are all evaluated before
// any is set, as one may take the name of a group's field or of a bound.
func (a *aggregator) complete(pane *totalsPane, read reading) (err error) {
	for i, accumulator := range pane.accumulators {
		if a.totals[i], err = read(i, accumulator); err != nil {
			return fmt.Errorf("%s: %w", a.Calls[i].Text, err)
		}
	}
	if !a.computes {
		for i, field := range a.Fields {
			a.out.Set(field, a.totals[a.bare[i]])
		}
		return nil
	}
	a.out.Vars = a.totals
	for i, result := range a.Results {
		if a.values[i], err = result.Eval(a.out); err != nil {
			return fmt.Errorf("%s: %w", a.Fields[i].Name(), err)
		}
	}
	for i, field := range a.Fields {
		a.out.Set(field, a.values[i])
	}
	return nil
}

// totalsPane is a pane with an accumulator for each call.
type totalsPane struct {
	fold         *aggregator
	accumulators []flow.Accumulator
	few          [4]flow.Accumulator // backs accumulators if they fit, which saves a cache miss for each event
}

func skips(args []event.Value) bool { return len(args) > 0 && args[0].IsNil() }

func (t *totalsPane) Add() error {
	err := t.check()
	if err == nil {
		t.take()
	}
	return err
}

// check says why the current row cannot be taken.
func (t *totalsPane) check() error {
	for i, args := range t.fold.args {
		if skips(args) {
			continue
		}
		if err := t.accumulators[i].Check(args); err != nil {
			return fmt.Errorf("%s: %w", t.fold.Calls[i].Text, err)
		}
	}
	return nil
}

func (t *totalsPane) take() {
	at := t.fold.order()
	for i, args := range t.fold.args {
		if !skips(args) {
			t.accumulators[i].Add(args, at)
		}
	}
}

func (t *totalsPane) Merge(other windows.Pane) {
	for i, accumulator := range other.(*totalsPane).accumulators {
		t.accumulators[i].Merge(accumulator)
	}
}

// Reset reuses the accumulators that allow it, as the built-in ones do.
func (t *totalsPane) Reset() {
	for i, accumulator := range t.accumulators {
		if reusable, ok := accumulator.(interface{ Reset() }); ok {
			reusable.Reset()
		} else {
			t.accumulators[i] = t.fold.Calls[i].New()
		}
	}
}

func (t *totalsPane) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	for _, accumulator := range t.accumulators {
		if err := w.Nested(accumulator); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (t *totalsPane) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	for _, accumulator := range t.accumulators {
		r.Nested(accumulator)
	}
	return r.Done()
}
