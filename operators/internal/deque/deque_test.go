package deque

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// forgetfulTable keeps across a restart only what was asked for with Edit, as the engine does.
type forgetfulTable struct {
	fresh  func() flow.Cell
	cells  map[string]flow.Cell
	edited map[string]bool
	stored map[string][]byte
}

func (f *forgetfulTable) Get(key []byte) flow.Cell          { return f.cells[string(key)] }
func (f *forgetfulTable) Each(func([]byte, flow.Cell) bool) {}

func (f *forgetfulTable) Edit(key []byte) (flow.Cell, bool) {
	_, had := f.cells[string(key)]
	if !had {
		f.cells[string(key)] = f.fresh()
	}
	f.edited[string(key)] = true
	return f.cells[string(key)], !had
}

func (f *forgetfulTable) Delete(key []byte) {
	delete(f.cells, string(key))
	delete(f.edited, string(key))
}

func (f *forgetfulTable) restart(t *testing.T) {
	for key, cell := range f.cells {
		if f.edited[key] {
			f.stored[key], _ = cell.AppendBinary(nil)
		}
		f.cells[key] = f.fresh()
		if err := f.cells[key].UnmarshalBinary(f.stored[key]); err != nil {
			t.Fatal(err)
		}
	}
	clear(f.edited)
}

func TestBehavesLikeASliceAcrossRestarts(t *testing.T) {
	codec := Codec[int64]{
		Pack:   func(w *pack.Writer, n *int64) { w.Int(*n) },
		Unpack: func(r *pack.Reader, n *int64) { *n = r.Int() },
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		table := &forgetfulTable{
			fresh: func() flow.Cell { return &segment[int64]{codec: &codec} },
			cells: map[string]flow.Cell{}, edited: map[string]bool{}, stored: map[string][]byte{},
		}
		var list List[int64]
		var model []int64
		d := (&Store[int64]{table: table}).Of([]byte("k"), &list)
		for step := range 3000 {
			n := random.Int64N(1000)
			growing := step/250%2 == 0
			switch roll := random.IntN(10); {
			case len(model) == 0 || roll < 2 || growing && roll < 6:
				at := d.Search(func(item *int64) bool { return *item > n })
				d.Insert(at, n)
				model = append(model, n)
				slices.Sort(model)
			case roll == 9:
				var w pack.Writer
				list.Pack(&w, codec)
				r := pack.NewReader(w)
				if list.Unpack(r, codec); r.Done() != nil {
					t.Fatal(r.Done())
				}
				table.restart(t)
			case n < 30:
				d.Retain(func(item *int64) bool { *item++; return *item%9 != 0 })
				for i := range model {
					model[i]++
				}
				model = slices.DeleteFunc(model, func(item int64) bool { return item%9 == 0 })
			case n%2 == 0:
				d.PopFront()
				model = model[1:]
			default:
				d.PopBack()
				model = model[:len(model)-1]
			}
			got := make([]int64, d.Len())
			for i := range got {
				got[i] = *d.At(i)
			}
			if !slices.Equal(got, model) {
				t.Fatalf("seed %d, step %d: got %v, want %v", seed, step, got, model)
			}
		}
		if d.Clear(); d.Len() != 0 || len(table.cells) != 0 {
			t.Fatalf("seed %d: Clear left %d items and %d segments", seed, d.Len(), len(table.cells))
		}
	}
}
