package totals

import (
	"fmt"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// MaxExact is how many values percentile keeps as they are, before it turns to a sketch.
const MaxExact = 128

// sketchError is the relative error of the sketch, half of what is promised.
const sketchError = 0.005

// Percentile gives the lowest value that at least this fraction of all do not exceed.
func Percentile(fraction event.Value) (func() flow.Accumulator, error) {
	if !fraction.IsNumber() || fraction.Float() < 0 || fraction.Float() > 1 {
		return nil, fmt.Errorf("the fraction must be from 0 to 1, as 0.95 for the 95th percentile, not %s", fraction)
	}
	bins, err := mapping.NewLogarithmicMapping(sketchError)
	return func() flow.Accumulator { return &percentile{fraction: fraction.Float(), bins: bins} }, err
}

// percentile's sketch holds whole counts in bins that never collapse, so it
// depends on nothing but the values. The range of floats bounds its size.
type percentile struct {
	fraction  float64
	bins      mapping.IndexMapping
	values    []float64 // sorted; until there is a sketch
	sketch    *ddsketch.DDSketch
	low, high float64 // of the sketch's values
}

func (p *percentile) Check(args []event.Value) error {
	if err := checkNumber(args[0]); err != nil {
		return err
	}
	if math.Abs(number(args[0])) > p.bins.MaxIndexableValue() {
		return fmt.Errorf("%s is too large", args[0])
	}
	return nil
}

func (p *percentile) Add(args []event.Value, _ flow.Order) { p.add(number(args[0])) }

func (p *percentile) add(x float64) {
	if p.sketch == nil && len(p.values) < MaxExact {
		i, _ := slices.BinarySearch(p.values, x)
		p.values = slices.Insert(p.values, i, x)
		return
	}
	p.condense()
	_ = p.sketch.Add(x) // Check has ruled out all that could fail
	p.low, p.high = min(p.low, x), max(p.high, x)
}

// condense moves the values into a sketch, unless there is one.
func (p *percentile) condense() {
	if p.sketch != nil {
		return
	}
	p.sketch = ddsketch.NewDDSketchFromStoreProvider(p.bins, store.BufferedPaginatedStoreConstructor)
	p.low, p.high = math.Inf(1), math.Inf(-1)
	for _, x := range p.values {
		p.add(x)
	}
	p.values = nil
}

func (p *percentile) Merge(other flow.Accumulator) {
	o := other.(*percentile)
	for _, x := range o.values {
		p.add(x)
	}
	if o.sketch != nil {
		p.condense()
		_ = p.sketch.MergeWith(o.sketch) // fails only when the bins differ
		p.low, p.high = min(p.low, o.low), max(p.high, o.high)
	}
}

// rank counts from 0. It allows for products such as 0.07 × 100, which come out just above a whole number.
func (p *percentile) rank(n float64) float64 { return max(math.Ceil(p.fraction*n*(1-1e-15))-1, 0) }

func (p *percentile) Result() (event.Value, error) {
	switch {
	case p.sketch != nil:
		return event.Float(p.estimate()), nil
	case len(p.values) > 0:
		return event.Float(p.values[int(p.rank(float64(len(p.values))))]), nil
	}
	return event.Value{}, nil
}

// estimate goes to the bins by rank, as the sketch's own quantile rounds ranks another way.
func (p *percentile) estimate() float64 {
	n := p.sketch.GetCount()
	rank, negatives := p.rank(n), p.sketch.GetNegativeValueStore().TotalCount()
	var x float64
	switch notPositive := negatives + p.sketch.GetZeroCount(); {
	case rank == 0:
		return p.low
	case rank == n-1:
		return p.high
	case rank < negatives:
		x = -p.bins.Value(p.sketch.GetNegativeValueStore().KeyAtRank(negatives - 1 - rank))
	case rank >= notPositive:
		x = p.bins.Value(p.sketch.GetPositiveValueStore().KeyAtRank(rank - notPositive))
	}
	return min(max(x, p.low), p.high)
}

func (p *percentile) Reset() { p.values, p.sketch = p.values[:0], nil }

func (p *percentile) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Bool(p.sketch != nil)
	if p.sketch != nil {
		var encoded []byte
		p.sketch.Encode(&encoded, true)
		w.Float(p.low)
		w.Float(p.high)
		w.Bytes(encoded)
		return w, nil
	}
	w.Len(len(p.values))
	for _, x := range p.values {
		w.Float(x)
	}
	return w, nil
}

func (p *percentile) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	if r.Bool() {
		p.condense()
		p.low, p.high = r.Float(), r.Float()
		r.Fail(p.sketch.DecodeAndMergeWith(r.Bytes()))
		return r.Done()
	}
	p.values = make([]float64, r.Len())
	for i := range p.values {
		p.values[i] = r.Float()
	}
	return r.Done()
}
