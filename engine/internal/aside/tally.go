package aside

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

// maxKinds bounds the reasons that a [Tally] tells apart.
const maxKinds = 1000

// Tally counts events that were set aside, by step and by kind of reason.
//
// When it is full it forgets the rarer half of the kinds. So the count of a
// reason is never too high, and a common one is not crowded out by many rare ones.
type Tally struct {
	BySteps map[string]int64
	kinds   map[string]*status.Reason // by step and pattern
	key     []byte
}

// NewTally makes an empty one.
func NewTally() *Tally {
	return &Tally{BySteps: map[string]int64{}, kinds: map[string]*status.Reason{}}
}

// Read counts the events of a late or failed topic, from positions to its present end.
func (t *Tally) Read(ctx context.Context, l log.Log, from []log.Position) error {
	return stream.Each(ctx, l, from, log.ReadOptions{Until: l.Head()}, func(b *stream.Batch[struct{}]) error {
		for i := range b.Events {
			t.add(header(&b.Events[i], stepHeader), header(&b.Events[i], reasonHeader))
		}
		return nil
	})
}

func header(e *event.Event, name string) string {
	for _, h := range e.Headers {
		if h.Name == name {
			return string(h.Value)
		}
	}
	return ""
}

func (t *Tally) add(step, reason string) {
	if _, known := t.BySteps[step]; known || len(t.BySteps) < maxKinds {
		t.BySteps[step]++
	}
	t.key = append(t.key[:0], step...)
	t.key = append(t.key, '\n')
	t.key = appendPattern(t.key, reason)
	kind := t.kinds[string(t.key)]
	if kind == nil {
		t.makeRoom()
		kind = &status.Reason{Step: step, Example: reason}
		t.kinds[string(t.key)] = kind
	}
	kind.Count++
}

func (t *Tally) makeRoom() {
	if len(t.kinds) < maxKinds {
		return
	}
	for _, key := range t.ranked()[maxKinds/2:] {
		delete(t.kinds, key)
	}
}

// ranked gives the keys of the kinds, the commonest first.
func (t *Tally) ranked() []string {
	return slices.SortedFunc(maps.Keys(t.kinds), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.kinds[b].Count, t.kinds[a].Count), cmp.Compare(a, b))
	})
}

// Commonest gives up to that many reasons.
func (t *Tally) Commonest(most int) (reasons []status.Reason) {
	for _, key := range t.ranked()[:min(most, len(t.kinds))] {
		reasons = append(reasons, *t.kinds[key])
	}
	return reasons
}
