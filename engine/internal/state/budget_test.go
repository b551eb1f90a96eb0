package state

import (
	"runtime"
	"testing"

	"github.com/weir/weir/engine/event"
)

// pushUntilFull says how many kilobytes fitted.
func (r *rig) pushUntilFull(most int) (n int) {
	queue, payload := r.Queue("rows"), make([]byte, 1<<10)
	for ; n < most && !r.Full(); n++ {
		queue.Push(event.Time(n), nil, payload)
	}
	return n
}

func TestIdleStoreNeitherStarvesABusyOneNorKeepsWhatItBorrowed(t *testing.T) {
	budget := NewBudget(32 << 20) // 16 MB live
	idle, busy := newRig(t, budget), newRig(t, budget)
	if n := idle.pushUntilFull(13 << 10); n < 13<<10 {
		t.Fatalf("a store could borrow only up to %d KB", n)
	}
	if n := busy.pushUntilFull(1 << 20); n < 6<<10 || n > 8<<10 {
		t.Errorf("the busy store got %d KB, not about half", n)
	}
	if !idle.Full() {
		t.Error("the borrower was not asked to save")
	}
	idle.Close()
	if busy.Full() {
		t.Error("a closed store's memory was not given back")
	}
}

func TestEditsAloneFillAStore(t *testing.T) {
	r := newRig(t, NewBudget(1<<20))
	table := r.Table("cells", newText)
	for range 20 {
		table.Delete(nil)
		for !r.Full() {
			cell, _ := table.Edit(nil)
			c := cell.(*text)
			if *c = append(*c, make([]byte, 500)...); len(*c) > 1<<19 {
				t.Fatal("a cell outgrew the budget unseen")
			}
		}
		r.save()
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestLiveMemoryStaysWithinHalfTheBudget(t *testing.T) {
	const budget, keys = 16 << 20, 200_000
	r := newRig(t, NewBudget(budget))
	table, queue := r.Table("cells", newText), r.Queue("timers")
	for i := 0; i < keys || !r.Full(); i++ {
		r.saveIfFull()
		set(table, scattered(i), numbered(i))
		queue.Push(event.Time(i/1000), scattered(i), nil)
	}
	// The log is in memory too, so measure what letting go of the store frees.
	r.land()
	with := liveHeap()
	r.Close()
	r.Store = nil
	if held := with - liveHeap(); held > budget/2 || held < budget/8 {
		t.Errorf("a full store held %d bytes of a budget of %d", held, budget)
	}
	runtime.KeepAlive(r)
}
