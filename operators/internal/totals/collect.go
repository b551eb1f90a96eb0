package totals

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// The limits of one collection.
const (
	MaxCollected      = 1_000_000
	MaxCollectedBytes = 64 << 20
	// With no window, each event gives the whole collection again.
	maxRunning      = 10_000
	maxRunningBytes = 1 << 20
)

// Collect gives an array of the values in time order.
func Collect() flow.Accumulator { return new(collect) }

type collect struct {
	items []item // in any order
	text  []byte // the values as JSON, end to end
}

type item struct {
	at         flow.Order
	start, end int
}

func tooMuchToCollect() error {
	return fmt.Errorf("cannot hold more than %d values or %d MB", MaxCollected, MaxCollectedBytes>>20)
}

func (c *collect) Check([]event.Value) error {
	if len(c.items) >= MaxCollected || len(c.text) >= MaxCollectedBytes {
		return tooMuchToCollect()
	}
	return nil
}

// CheckRunning implements [Growing].
func (c *collect) CheckRunning() error {
	if len(c.items) >= maxRunning || len(c.text) >= maxRunningBytes {
		return fmt.Errorf("cannot hold more than %d values or %d MB with no window", maxRunning, maxRunningBytes>>20)
	}
	return nil
}

func (c *collect) Add(args []event.Value, at flow.Order) {
	start := len(c.text)
	c.text = args[0].AppendJSON(c.text)
	c.items = append(c.items, item{at, start, len(c.text)})
}

func (c *collect) Merge(other flow.Accumulator) {
	if c.overfull() {
		return
	}
	o, shift := other.(*collect), len(c.text)
	c.text = append(c.text, o.text...)
	for _, it := range o.items {
		c.items = append(c.items, item{it.at, it.start + shift, it.end + shift})
	}
}

// overfull reports whether merges have added what Check would have refused.
func (c *collect) overfull() bool {
	tooLarge := len(c.items) > 0 && c.items[len(c.items)-1].start >= MaxCollectedBytes
	return len(c.items) > MaxCollected || tooLarge
}

func (c *collect) Result() (event.Value, error) {
	if c.overfull() {
		return event.Value{}, tooMuchToCollect()
	}
	sorted := slices.Clone(c.items)
	slices.SortFunc(sorted, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.at.Time, b.at.Time), cmp.Compare(a.at.Turn, b.at.Turn))
	})
	array := append(make([]byte, 0, len(c.text)+len(sorted)+2), '[')
	for i, it := range sorted {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, c.text[it.start:it.end]...)
	}
	return event.Parse(append(array, ']'))
}

func (c *collect) Reset() { *c = collect{} }

func (c *collect) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Len(len(c.items))
	for _, it := range c.items {
		writeOrder(&w, it.at)
		w.Bytes(c.text[it.start:it.end])
	}
	return w, nil
}

func (c *collect) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	c.items = make([]item, r.Len())
	for i := range c.items {
		at, start := readOrder(r), len(c.text)
		c.text = append(c.text, r.Bytes()...)
		c.items[i] = item{at, start, len(c.text)}
	}
	return r.Done()
}
