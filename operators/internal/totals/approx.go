package totals

import (
	"slices"

	"github.com/axiomhq/hyperloglog"
	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// MaxHashes is how many different values approxDistinct counts one by one.
// That many hashes are as large as the sketch that replaces them.
const MaxHashes = 8192

// An estimate reads the whole sketch, so it is reused until the count may have grown by
// one part in staleParts. That matters to running totals, which want one after every event.
const staleParts = 256

// ApproxDistinct estimates the number of different values. The sketch's standard
// error is 0.4%, which leaves the promised 2% a wide margin.
func ApproxDistinct() flow.Accumulator { return new(approx) }

// approx does not use the library's sparse form, because that turns dense at
// moments which depend on more than the values seen.
type approx struct {
	hashes   []uint64 // sorted; until there is a sketch
	sketch   *hyperloglog.Sketch
	estimate uint64 // 0 when there is none
	added    uint64 // since the estimate
}

func (*approx) Check([]event.Value) error { return nil }

func hashOf(v event.Value) uint64 { return xxhash.Sum64(v.AppendKey(make([]byte, 0, keyRoom))) }

func (a *approx) Add(args []event.Value, _ flow.Order) {
	hash := hashOf(args[0])
	if a.sketch != nil {
		a.sketch.InsertHash(hash)
		a.added++
		return
	}
	i, found := slices.BinarySearch(a.hashes, hash)
	if found {
		return
	}
	a.hashes = slices.Insert(a.hashes, i, hash)
	if len(a.hashes) > MaxHashes {
		a.condense()
	}
}

// condense moves the hashes into the sketch.
func (a *approx) condense() {
	if a.sketch == nil {
		a.sketch = hyperloglog.New16NoSparse()
	}
	for _, hash := range a.hashes {
		a.sketch.InsertHash(hash)
	}
	a.hashes, a.estimate = nil, 0
}

func (a *approx) Merge(other flow.Accumulator) {
	o := other.(*approx)
	a.hashes = union(a.hashes, o.hashes)
	if a.sketch != nil || o.sketch != nil || len(a.hashes) > MaxHashes {
		a.condense()
		_ = a.sketch.Merge(o.sketch) // fails only when precisions differ
	}
}

// union adds the sorted set b to the sorted set a.
func union(a, b []uint64) []uint64 {
	ours := len(a)
	a = append(a, b...)
	for to := len(a) - 1; len(b) > 0; to-- {
		if highest := b[len(b)-1]; ours > 0 && a[ours-1] > highest {
			ours--
			a[to] = a[ours]
		} else {
			a[to], b = highest, b[:len(b)-1]
		}
	}
	return slices.Compact(a)
}

func (a *approx) Result() (event.Value, error) {
	if a.sketch == nil {
		return event.Int(int64(len(a.hashes))), nil
	}
	if a.added >= a.estimate/staleParts {
		a.estimate, a.added = a.sketch.Estimate(), 0
	}
	return event.Int(int64(a.estimate)), nil
}

// ResultWith leaves a sketch's estimate as it is, since one value is well within its error.
func (a *approx) ResultWith(args []event.Value) (event.Value, error) {
	if _, found := slices.BinarySearch(a.hashes, hashOf(args[0])); found || a.sketch != nil {
		return a.Result()
	}
	return event.Int(int64(len(a.hashes) + 1)), nil
}

func (a *approx) Reset() { *a = approx{} }

func (a *approx) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Bool(a.sketch != nil)
	if a.sketch != nil {
		w.Uint(a.estimate)
		w.Uint(a.added)
		err := w.Nested(a.sketch)
		return w, err
	}
	w.Len(len(a.hashes))
	for _, hash := range a.hashes {
		w.Uint(hash)
	}
	return w, nil
}

func (a *approx) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	if r.Bool() {
		a.estimate, a.added, a.sketch = r.Uint(), r.Uint(), new(hyperloglog.Sketch)
		r.Nested(a.sketch)
		return r.Done()
	}
	a.hashes = make([]uint64, r.Len())
	for i := range a.hashes {
		a.hashes[i] = r.Uint()
	}
	return r.Done()
}
