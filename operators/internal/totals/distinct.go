package totals

import (
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// The limits of one exact count of distinct values.
const (
	MaxDistinct      = 5_000_000
	MaxDistinctBytes = 256 << 20
)

// CountDistinct counts the different values exactly.
func CountDistinct() flow.Accumulator { return new(distinct) }

type distinct struct {
	seen  map[string]struct{} // the values as keys, in which 1 and 1.0 are the same
	bytes int
}

// keyRoom is enough for most keys, which can then be made on the stack.
const keyRoom = 64

func (d *distinct) checkRoom(values, bytes int) error {
	if len(d.seen)+values > MaxDistinct || d.bytes+bytes > MaxDistinctBytes {
		return fmt.Errorf("cannot hold more than %d different values or %d MB: use approxDistinct", MaxDistinct, MaxDistinctBytes>>20)
	}
	return nil
}

func (d *distinct) Check(args []event.Value) error {
	key := args[0].AppendKey(make([]byte, 0, keyRoom))
	err := d.checkRoom(1, len(key))
	if err != nil && d.has(key) {
		return nil
	}
	return err
}

func (d *distinct) has(key []byte) bool {
	_, ok := d.seen[string(key)]
	return ok
}

func (d *distinct) insert(key string) {
	if d.seen == nil {
		d.seen = map[string]struct{}{}
	}
	before := len(d.seen)
	d.seen[key] = struct{}{}
	d.bytes += (len(d.seen) - before) * len(key)
}

func (d *distinct) Add(args []event.Value, _ flow.Order) {
	if key := args[0].AppendKey(make([]byte, 0, keyRoom)); !d.has(key) {
		d.insert(string(key))
	}
}

func (d *distinct) Merge(other flow.Accumulator) {
	if d.checkRoom(0, 0) != nil {
		return
	}
	for key := range other.(*distinct).seen {
		d.insert(key)
	}
}

func (d *distinct) Result() (event.Value, error) {
	return event.Int(int64(len(d.seen))), d.checkRoom(0, 0)
}

func (d *distinct) Foresee(args []event.Value) (event.Value, error) {
	if d.has(args[0].AppendKey(make([]byte, 0, keyRoom))) {
		return d.Result()
	}
	return event.Int(int64(len(d.seen) + 1)), nil
}

func (d *distinct) Reset() { *d = distinct{} }

func (d *distinct) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Len(len(d.seen))
	for key := range d.seen {
		w.Bytes([]byte(key))
	}
	return w, nil
}

func (d *distinct) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	n := r.Len()
	d.seen = make(map[string]struct{}, n)
	for range n {
		d.insert(string(r.Bytes()))
	}
	return r.Done()
}
