package operators_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

const everyAggregate = `aggregate: {a: count(), b: countIf(n > 1), c: sum(n), d: avg(n), e: min(n), f: stddev(n), g: first(n), h: collect(k), ` +
	`i: 'maxBy(k, n)', j: countDistinct(n % 9), l: approxDistinct(n % 3), m: 'percentile(n, 0.5)'}`

// shelf is an Env that keeps cells and does nothing else.
type shelf struct {
	flow.Env
	tables []*cells
}

type cells struct {
	flow.Table
	fresh func() flow.Cell
	byKey map[string]flow.Cell
}

type noTimers struct{ flow.Timers }

func (noTimers) Set(event.Time, []byte)           {}
func (noTimers) Peek() (event.Time, []byte, bool) { return 0, nil, false }

func (*shelf) Emit(*event.Row)   {}
func (*shelf) Clock() event.Time { return event.MinTime }
func (*shelf) Flushing() bool    { return false }

func (*shelf) Timers(string, flow.Trigger, func(event.Time, []byte)) flow.Timers { return noTimers{} }

func (s *shelf) Table(_ string, fresh func() flow.Cell) flow.Table {
	s.tables = append(s.tables, &cells{fresh: fresh, byKey: map[string]flow.Cell{}})
	return s.tables[len(s.tables)-1]
}

func (c *cells) Get(key []byte) flow.Cell { return c.byKey[string(key)] }
func (c *cells) Delete(key []byte)        { delete(c.byKey, string(key)) }

func (c *cells) Edit(key []byte) (cell flow.Cell, made bool) {
	if made = c.Get(key) == nil; made {
		c.byKey[string(key)] = c.fresh()
	}
	return c.Get(key), made
}

// FuzzStoredState holds that each kind of cell, and so each aggregate, refuses bytes or can store them again.
func FuzzStoredState(f *testing.F) {
	var s shelf
	for _, steps := range []string{
		everyAggregate,
		"window: {tumbling: 1h, fill: 1}\n" + everyAggregate,
		"window: {hopping: 1h, every: 1m}\naggregate: {n: sum(n)}",
		"window: {session: 1h}\ntop: {n: 2, by: n}",
		"window: {count: 500}\naggregate: {n: max(n)}",
		"dedupe: {by: k, within: 1h}",
		"scan: {total: ($state.total ?? 0) + ($prev.n ?? 0)}",
		"lookup: {topic: table, key: k, as: row}",
		"join: {topic: other, as: o, match: k == o.k, within: 1h}",
		"detect: {within: 1h, pattern: [{name: a, when: n < 3}, {name: b, when: n < 0}]}",
	} {
		job := rig.New(f, operators.All(), trial{steps: steps}.file(), 0).Plan.Pipelines[0]
		step, row := job.Steps[0].Open(&s), job.Layout.NewRow()
		for n := range 130 {
			row.Load(&event.Event{Body: fmt.Appendf(nil, `{"k":"a","n":%d}`, n)})
			if err := step.Process(row); err != nil {
				f.Fatal(err)
			}
		}
	}
	for i, table := range s.tables {
		f.Add(uint8(i), []byte{})
		for _, cell := range table.byKey {
			stored, _ := cell.AppendBinary(nil)
			f.Add(uint8(i), stored)
		}
	}
	f.Fuzz(func(t *testing.T, table uint8, stored []byte) {
		fresh := s.tables[int(table)%len(s.tables)].fresh
		if cell := fresh(); cell.UnmarshalBinary(stored) == nil {
			if again, err := cell.AppendBinary(nil); err != nil || fresh().UnmarshalBinary(again) != nil {
				t.Errorf("a %T was read, but cannot be stored and read again: %v", cell, err)
			}
		}
	})
}
