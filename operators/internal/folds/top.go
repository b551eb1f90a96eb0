package folds

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
	"github.com/weir/weir/operators/internal/windows"
)

// MaxTied is how many rows a ranking may hold once ties have taken it past its n.
const MaxTied = 100_000

// maxRankedBytes bounds the rows of a ranking, which is saved as one piece.
const maxRankedBytes = 64 << 20

// Top keeps the N best rows of each span.
type Top struct {
	Layout       *event.Layout
	N            int
	By           []flow.Expr
	Ascending    bool
	Ties         bool // equal rows share a rank
	ByArrival    bool // the earlier of two equal rows is the first to arrive, whatever their times
	Rank         *event.Field
	WindowFields WindowFields
}

// NewFold starts the fold for one run.
func (t Top) NewFold() windows.Fold {
	return &ranker{Top: t, out: t.Layout.NewRow(), candidate: entry{by: make([]event.Value, len(t.By))}}
}

type ranker struct {
	Top
	row       *event.Row // the current row; nil if it cannot rank
	candidate entry      // that row, not yet copied
	place     int        // where Add put it, or -1
	out       *event.Row
	scratch   []byte
}

// entry is a ranked row. It never changes, so panes share it.
type entry struct {
	by    []event.Value
	order flow.Order
	row   []byte
}

func (r *ranker) Read(row *event.Row) (err error) {
	r.row = nil
	for i, by := range r.By {
		r.candidate.by[i], err = by.Eval(row)
		if err != nil || r.candidate.by[i].IsNil() {
			return err
		}
	}
	r.row, r.candidate.order = row, flow.Order{Time: row.Time, Turn: row.Turn}
	if r.ByArrival {
		r.candidate.order.Time = 0
	}
	return row.Check()
}

// compare is negative when a's values are the better. Kinds that have no order
// between them, which only a merge can bring together, go by kind.
func (r *ranker) compare(a, b *entry) int {
	for i := range a.by {
		order, err := event.Compare(a.by[i], b.by[i])
		if err != nil {
			order = cmp.Compare(a.by[i].Kind(), b.by[i].Kind())
		}
		switch {
		case order == 0:
		case r.Ascending:
			return order
		default:
			return -order
		}
	}
	return 0
}

func (r *ranker) ahead(a, b *entry) bool {
	order := r.compare(a, b)
	return order < 0 || order == 0 && a.order.Before(b.order)
}

func (r *ranker) NewPane() windows.Pane { return &ranking{fold: r} }

func (r *ranker) Finish(pane windows.Pane, span windows.Span, yield func(*event.Row, error)) {
	ranked := pane.(*ranking)
	for place, entry := range ranked.entries {
		if err := r.out.UnmarshalBinary(entry.row); err != nil {
			r.out.Start(span.At)
			yield(r.out, err)
			continue
		}
		r.out.Time = span.At
		yield(r.out, r.annotate(r.out, ranked.rank(place), span))
	}
}

func (r *ranker) annotate(row *event.Row, rank event.Value, span windows.Span) error {
	body, err := row.Value()
	if err != nil {
		return err
	}
	row.Set(r.Rank, rank)
	if r.WindowFields.Start != nil && body.Member(r.WindowFields.Start.Name()).IsNil() {
		row.Set(r.WindowFields.Start, event.Instant(span.Start))
	}
	if r.WindowFields.End != nil && body.Member(r.WindowFields.End.Name()).IsNil() {
		row.Set(r.WindowFields.End, event.Instant(span.End))
	}
	r.WindowFields.setFinal(row, span)
	return nil
}

func (r *ranker) Update(pane windows.Pane, _ []byte) (*event.Row, error) {
	err := pane.Add()
	if err != nil || r.place < 0 {
		return nil, err
	}
	r.row.Set(r.Rank, pane.(*ranking).rank(r.place))
	return r.row, nil
}

// ranking is a pane of the best rows, best first.
type ranking struct {
	fold    *ranker
	entries []*entry
	bytes   int // of their rows
}

func (k *ranking) rank(place int) event.Value {
	if k.fold.Ties {
		own := k.entries[place]
		place = sort.Search(place, func(i int) bool { return k.fold.compare(k.entries[i], own) == 0 })
	}
	return event.Int(int64(place + 1))
}

func (k *ranking) Add() (err error) {
	r, candidate := k.fold, &k.fold.candidate
	r.place = -1
	if r.row == nil {
		return nil
	}
	if err := k.comparable(candidate); err != nil {
		return err
	}
	if len(k.entries) >= r.N {
		last := k.entries[len(k.entries)-1]
		tied := r.Ties && r.compare(candidate, last) == 0
		if tied && len(k.entries) >= MaxTied {
			return fmt.Errorf("more than %d events tie for the top: add to \"by\", or do without \"ties\"", MaxTied)
		}
		if !tied && !r.ahead(candidate, last) {
			return nil
		}
	}
	if r.scratch, err = r.row.AppendBinary(r.scratch[:0]); err != nil {
		return err
	}
	if k.bytes+len(r.scratch) > maxRankedBytes {
		return fmt.Errorf("the top would hold more than %d MB: drop the large fields first, or lower \"n\"",
			maxRankedBytes>>20)
	}
	k.bytes += len(r.scratch)
	kept := &entry{by: make([]event.Value, len(candidate.by)), order: candidate.order, row: slices.Clone(r.scratch)}
	for i, value := range candidate.by {
		kept.by[i] = value.Clone()
	}
	r.place = sort.Search(len(k.entries), func(i int) bool { return r.ahead(kept, k.entries[i]) })
	k.entries = slices.Insert(k.entries, r.place, kept)
	k.trim()
	return nil
}

// comparable says why candidate's values cannot be ranked among the others.
func (k *ranking) comparable(candidate *entry) error {
	peer := candidate
	if len(k.entries) > 0 {
		peer = k.entries[0]
	}
	for i, value := range candidate.by {
		if _, err := event.Compare(value, peer.by[i]); err != nil {
			return fmt.Errorf("by %s: %w", k.fold.By[i], err)
		}
	}
	return nil
}

// trim drops the entries whose rank is beyond n.
func (k *ranking) trim() {
	keep := k.fold.N
	if len(k.entries) <= keep {
		return
	}
	if k.fold.Ties {
		last, rest := k.entries[keep-1], k.entries[keep:]
		keep += sort.Search(len(rest), func(i int) bool { return k.fold.compare(rest[i], last) != 0 })
	}
	for _, dropped := range k.entries[keep:] {
		k.bytes -= len(dropped.row)
	}
	k.entries = slices.Delete(k.entries, keep, len(k.entries))
}

func (k *ranking) Merge(other windows.Pane) {
	theirs := other.(*ranking).entries
	ours := len(k.entries)
	k.bytes += other.(*ranking).bytes
	k.entries = append(k.entries, theirs...)
	for to := len(k.entries) - 1; len(theirs) > 0; to-- {
		if worst := theirs[len(theirs)-1]; ours > 0 && k.fold.ahead(worst, k.entries[ours-1]) {
			ours--
			k.entries[to] = k.entries[ours]
		} else {
			k.entries[to], theirs = worst, theirs[:len(theirs)-1]
		}
	}
	k.trim()
}

func (k *ranking) Reset() { k.entries, k.bytes = nil, 0 }

func (k *ranking) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Len(len(k.entries))
	for _, entry := range k.entries {
		for _, value := range entry.by {
			w.Value(value)
		}
		w.Time(entry.order.Time)
		w.Uint(entry.order.Turn)
		w.Bytes(entry.row)
	}
	return w, nil
}

func (k *ranking) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	k.entries = make([]*entry, r.Len())
	for i := range k.entries {
		by := make([]event.Value, len(k.fold.By))
		for j := range by {
			by[j] = r.Value()
		}
		k.entries[i] = &entry{by: by, order: flow.Order{Time: r.Time(), Turn: r.Uint()}, row: r.Bytes()}
		k.bytes += len(k.entries[i].row)
	}
	return r.Done()
}
