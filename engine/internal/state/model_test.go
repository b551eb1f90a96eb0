package state

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

type pair struct {
	at           event.Time
	key, payload string
}

func comparePairs(a, b pair) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key)) }

// model is what a table and a queue of one name should hold.
type model struct {
	cells map[string]string
	pairs []pair // sorted
}

type models [2]model

func (ms models) clone() models {
	for i, m := range ms {
		ms[i] = model{cells: map[string]string{}, pairs: slices.Clone(m.pairs)}
		maps.Copy(ms[i].cells, m.cells)
	}
	return ms
}

// trial does the same random things to a store and to plain models.
type trial struct {
	*rig
	random          *rand.Rand
	keys, valueSize int
	now             event.Time
	// The models now, as of the commit in flight, and as of the checkpoint.
	live, saved, durable models
}

func TestStoreAgreesWithPlainMaps(t *testing.T) {
	seeds := uint64(24)
	if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(from ...int) int { return from[random.IntN(len(from))] }
			tr := &trial{
				rig:    newRig(t, NewBudget(int64(pick(0, 20<<10, 1<<20, ample)))),
				random: random, keys: pick(4, 60, 1500), valueSize: pick(2, 40, 2000),
				live: models{}.clone(),
			}
			saveOneIn := pick(3, 40, 1000)
			for step := range 5000 {
				// Phases of filling and of draining take turns.
				tr.step(random.IntN(2), step/1500%2 == 1)
				if random.IntN(saveOneIn) == 0 || tr.Full() && random.IntN(20) == 0 {
					tr.interrupt()
				}
			}
			tr.drain()
		})
	}
}

func name(i int) string { return fmt.Sprint("step", i, "/state") }

// key gives keys that are empty, end in zeros, or differ only far from their start.
func (tr *trial) key() string {
	n := tr.random.IntN(tr.keys)
	prefix := []string{"", "vehicle", "a prefix longer than a slot holds"}[n%3]
	return prefix + strings.TrimPrefix(fmt.Sprint(n/9), "0") + strings.Repeat("\x00", n/3%3)
}

func (tr *trial) value() string {
	return strings.Repeat(string(rune('a'+tr.random.IntN(26))), tr.random.IntN(tr.valueSize))
}

func (tr *trial) step(i int, draining bool) {
	m, key := &tr.live[i], tr.key()
	table, queue := tr.Table(name(i), newText), tr.Queue(name(i))
	want, present := m.cells[key]
	switch op := tr.random.IntN(1000); {
	case op < 150:
		if cell := table.Get([]byte(key)); (cell != nil) != present || present && string(*cell.(*text)) != want {
			tr.t.Fatalf("Get(%q) = %v, want %q (present: %t)", key, cell, want, present)
		}
	case op < 250, op < 450 && !draining:
		m.cells[key] = tr.value()
		if made := set(table, []byte(key), []byte(m.cells[key])); made == present {
			tr.t.Fatalf("Edit(%q) says made: %t", key, made)
		}
	case op < 550:
		table.Delete([]byte(key))
		delete(m.cells, key)
	case op < 650, op < 850 && !draining:
		tr.push(queue, m, pair{tr.time(), key, tr.value()})
	case op < 997:
		if p, ok := tr.pop(queue, m); ok && op%10 == 0 {
			tr.push(queue, m, pair{p.at, p.key, tr.value()})
		}
	default:
		tr.checkEach(table, m)
	}
	tr.must(tr.Err())
}

func (tr *trial) time() event.Time {
	switch tr.random.IntN(100) {
	case 0:
		return event.MinTime
	case 1:
		return event.MaxTime
	case 2, 3, 4:
		tr.now++
	}
	return tr.now + event.Time(tr.random.IntN(20)-15)
}

func (tr *trial) push(queue *Queue, m *model, p pair) {
	queue.Push(p.at, []byte(p.key), []byte(p.payload))
	if i, present := slices.BinarySearchFunc(m.pairs, p, comparePairs); !present {
		m.pairs = slices.Insert(m.pairs, i, p)
	}
}

func (tr *trial) pop(queue *Queue, m *model) (pair, bool) {
	want, present := pair{at: event.MaxTime}, len(m.pairs) > 0
	if n := queue.Len(); n < int64(len(m.pairs)) || !present && n != 0 {
		tr.t.Fatalf("Len() = %d with %d pairs", n, len(m.pairs))
	}
	if present {
		want, m.pairs = m.pairs[0], m.pairs[1:]
	}
	next := queue.Next()
	at, key, payload, ok := queue.Peek()
	queue.Pop()
	if got := (pair{at, string(key), string(payload)}); got != want || ok != present || next != want.at {
		tr.t.Fatalf("Next() = %d and Peek() = %+v, %t; want %+v", next, got, ok, want)
	}
	return want, present
}

func (tr *trial) checkEach(table flow.Table, m *model) {
	var keys []string
	for key, cell := range table.Each {
		if got, want := string(*cell.(*text)), m.cells[string(key)]; got != want {
			tr.t.Fatalf("Each gave %q for %q, want %q", got, key, want)
		}
		keys = append(keys, string(key))
	}
	if want := slices.Sorted(maps.Keys(m.cells)); !slices.Equal(keys, want) {
		tr.t.Fatalf("Each visited %q, want %q", keys, want)
	}
}

// interrupt saves, and now and then crashes before or after the commit.
func (tr *trial) interrupt() {
	tr.save()
	tr.durable, tr.saved = tr.saved, tr.live.clone()
	if tr.Full() {
		tr.t.Fatal("still full after a Save")
	}
	switch tr.random.IntN(30) {
	case 0:
		tr.land()
		tr.durable = tr.saved
		fallthrough
	case 1:
		tr.crash()
		tr.live, tr.saved = tr.durable.clone(), tr.durable
		tr.sweep()
		tr.checkBlobs()
	}
}

// drain empties everything, and wants it to stay empty.
func (tr *trial) drain() {
	tr.restart()
	tr.checkBlobs()
	for i := range tr.live {
		m, table, queue := &tr.live[i], tr.Table(name(i), newText), tr.Queue(name(i))
		tr.checkEach(table, m)
		for key := range m.cells {
			table.Delete([]byte(key))
		}
		for ok := true; ok; {
			_, ok = tr.pop(queue, m)
		}
	}
	tr.restart()
	for i := range tr.live {
		tr.checkEach(tr.Table(name(i), newText), &model{})
		if n := tr.Queue(name(i)).Len(); n != 0 {
			tr.t.Fatalf("%d pairs came back", n)
		}
	}
	tr.checkBlobs()
}
