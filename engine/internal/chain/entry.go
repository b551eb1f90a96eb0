package chain

import (
	"errors"
	"fmt"

	"github.com/weir/weir/engine/event"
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

func (e Entry) String() string { return fmt.Sprintf("%d,%d", e.Remade, e.Offset) }

// ParseEntry reads what String wrote.
func ParseEntry(text string) (e Entry, err error) {
	_, err = fmt.Sscanf(text, "%d,%d", &e.Remade, &e.Offset)
	return e, err
}

// Enter pushes a redriven row in at e.
func (c *Chain) Enter(e Entry, row *event.Row) error {
	for _, s := range c.stages {
		switch {
		case s.entry.Remade != e.Remade:
		case e.Offset == sideOffset && s.Side != nil:
			s.accept(row, true)
			return nil
		case e.Offset >= 0 && (s.entry.Offset == e.Offset || s.next == nil || s.next.entry.Remade != e.Remade):
			s.accept(row, false)
			return nil
		}
	}
	return errors.New("the step at which it failed is no longer in the pipeline")
}
