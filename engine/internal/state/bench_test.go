package state

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/engine/event"
)

// shortKeys are like airport codes, in no order.
func shortKeys() [][]byte {
	keys := make([][]byte, 300)
	for i, n := range rand.New(rand.NewPCG(1, 0)).Perm(len(keys)) {
		keys[i] = fmt.Appendf(nil, "s%03d\x00", n)
	}
	return keys
}

func BenchmarkEditExisting(b *testing.B) {
	table, keys := newRig(b, NewBudget(ample)).Table("cells", newText), shortKeys()
	for i := 0; b.Loop(); i++ {
		table.Edit(keys[i&255])
	}
}

func BenchmarkMakeAndDelete(b *testing.B) {
	table, keys := newRig(b, NewBudget(ample)).Table("cells", newText), shortKeys()
	for i := 0; b.Loop(); i++ {
		table.Edit(keys[i&255])
		table.Delete(keys[(i+128)&255])
	}
}

func BenchmarkTimersAtOneTime(b *testing.B) {
	queue, keys := newRig(b, NewBudget(ample)).Queue("timers"), shortKeys()
	random := rand.New(rand.NewPCG(2, 0))
	for i := 0; b.Loop(); i++ {
		round, n := event.Time(i/len(keys)), i%len(keys)
		other := n + random.IntN(len(keys)-n)
		keys[n], keys[other] = keys[other], keys[n]
		queue.Push(round+1, keys[n], nil)
		for queue.Next() <= round {
			queue.Peek()
			queue.Pop()
		}
	}
}

func BenchmarkHeldRows(b *testing.B) {
	for _, disorder := range []int{1, 20, 5000} {
		b.Run(fmt.Sprint("disorder=", disorder), func(b *testing.B) {
			queue, row := newRig(b, NewBudget(ample)).Queue("rows"), make([]byte, 150)
			random := rand.New(rand.NewPCG(3, 0))
			var turn []byte
			for i := 0; b.Loop(); i++ {
				turn = binary.BigEndian.AppendUint64(turn[:0], uint64(i))
				queue.Push(event.Time(i+random.IntN(disorder)), turn, row)
				for queue.Next() < event.Time(i-5000) {
					queue.Peek()
					queue.Pop()
				}
			}
		})
	}
}

func BenchmarkSmallSave(b *testing.B) {
	r, keys := newRig(b, NewBudget(ample)), shortKeys()
	table, queue := r.Table("cells", newText), r.Queue("timers")
	for i := 0; b.Loop(); i++ {
		set(table, keys[i&255], numbered(i))
		queue.Push(event.Time(i+1000), keys[i&255], nil)
		if queue.Next() <= event.Time(i) {
			queue.Pop()
		}
		r.save()
	}
}

// BenchmarkLiveKeys adds keys, each with a cell and a timer. Try -benchtime 10000000x.
func BenchmarkLiveKeys(b *testing.B) {
	r := newRig(b, NewBudget(256<<20))
	table, queue := r.Table("cells", newText), r.Queue("timers")
	for i := 0; b.Loop(); i++ {
		key := scattered(i)
		set(table, key, numbered(i))
		queue.Push(event.Time(i), key, nil)
		r.saveIfFull()
	}
	b.ReportMetric(float64(r.log.putBytes)/float64(b.N), "written-B/op")
}
