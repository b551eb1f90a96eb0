package totals

import (
	"encoding/binary"
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// The limits of one exact count of distinct values.
const (
	MaxDistinct      = 5_000_000
	MaxDistinctBytes = 64 << 20
)

// CountDistinct counts the different values exactly.
func CountDistinct() flow.Accumulator { return new(distinct) }

// distinct keeps the values as keys, in which 1 and 1.0 are the same.
type distinct struct{ seen keySet }

// keyRoom is enough for most keys, which can then be made on the stack.
const keyRoom = 64

func (d *distinct) checkRoom(values, bytes int) error {
	if d.seen.count+values > MaxDistinct || len(d.seen.packed)+bytes > MaxDistinctBytes {
		return fmt.Errorf("cannot hold more than %d different values or %d MB: use approxDistinct",
			MaxDistinct, MaxDistinctBytes>>20)
	}
	return nil
}

func (d *distinct) Check(args []event.Value) error {
	key := args[0].AppendKey(make([]byte, 0, keyRoom))
	err := d.checkRoom(1, binary.MaxVarintLen32+len(key))
	if err != nil && d.seen.has(key) {
		return nil
	}
	return err
}

func (d *distinct) Add(args []event.Value, _ flow.Order) {
	d.seen.add(args[0].AppendKey(make([]byte, 0, keyRoom)))
}

func (d *distinct) Merge(other flow.Accumulator) {
	if d.checkRoom(0, 0) != nil {
		return
	}
	for _, key := range other.(*distinct).seen.all() {
		d.seen.add(key)
	}
}

func (d *distinct) Result() (event.Value, error) {
	return event.Int(int64(d.seen.count)), d.checkRoom(0, 0)
}

func (d *distinct) ResultWith(args []event.Value) (event.Value, error) {
	if d.seen.has(args[0].AppendKey(make([]byte, 0, keyRoom))) {
		return d.Result()
	}
	return event.Int(int64(d.seen.count + 1)), nil
}

func (d *distinct) Reset() { *d = distinct{} }

func (d *distinct) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Bytes(d.seen.packed)
	return w, nil
}

func (d *distinct) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	d.seen.adopt(r.Bytes())
	return r.Done()
}
