package chain

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/plan"
)

// Entry is where a failed row goes back in when it is redriven. It counts from
// the last step that holds state or splits rows, not from the top, so that it
// still points at the right place after the file has been mended.
type Entry struct {
	Remade int // how many such steps the row has passed; with none it starts again as published
	Offset int // how many other steps it has passed since; or one of the values below
}

const (
	sideOffset    = -1 // the second input of the next step that holds state
	nowhereOffset = -2 // the row was never finished, and cannot go back in
)

func (e Entry) after(step plan.Step) Entry {
	switch {
	case step.State != "" || step.Splits:
		return Entry{Remade: e.Remade + 1}
	case e.Remade == 0:
		return e
	}
	return Entry{e.Remade, e.Offset + 1}
}

// AsPublished reports whether the row goes back in as the event that was published.
func (e Entry) AsPublished() bool { return e == Entry{} || e.Offset == sideOffset }

// Possible reports whether the row can go back in at all.
func (e Entry) Possible() bool { return e.Offset != nowhereOffset }

// Nowhere is the entry of a row from the same place that cannot go back in.
func (e Entry) Nowhere() Entry { return Entry{e.Remade, nowhereOffset} }

func (e Entry) String() string { return fmt.Sprintf("%d,%d", e.Remade, e.Offset) }

// ParseEntry reads what String wrote.
func ParseEntry(text string) (e Entry, err error) {
	_, err = fmt.Sscanf(text, "%d,%d", &e.Remade, &e.Offset)
	return e, err
}

// Side reports whether the row goes to a step's second input.
func (e Entry) Side() bool { return e.Offset == sideOffset }

// After is the entry of what follows steps.
func After(steps []plan.Step) (e Entry) {
	for _, step := range steps {
		e = e.after(step)
	}
	return e
}

// Find gives the index of the step that e points at, or len(steps) for the outputs.
func (e Entry) Find(steps []plan.Step) (int, error) {
	var at Entry
	for i, step := range steps {
		next := at.after(step)
		here := e.Side() && step.Side != nil || e.Offset >= 0 && (at.Offset == e.Offset || next.Remade != e.Remade)
		if here && at.Remade == e.Remade {
			return i, nil
		}
		at = next
	}
	if at.Remade == e.Remade && e.Offset >= 0 {
		return len(steps), nil
	}
	return 0, errors.New("the step at which it failed is no longer in the pipeline")
}
