package state

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
)

// fill sets n cells of about a kilobyte that hold fill.
func (r *rig) fill(n int, fill string) {
	table := r.Table("cells", newText)
	for i := range n {
		set(table, numbered(i), bytes.Repeat([]byte(fill), 1000))
	}
}

func (r *rig) checkFilled(n int, fill string) {
	r.t.Helper()
	table := r.Table("cells", newText)
	for i := range n {
		cell := table.Get(numbered(i))
		r.must(r.Err())
		if cell == nil || string(*cell.(*text)) != strings.Repeat(fill, 1000) {
			r.t.Fatalf("cell %d is not full of %q", i, fill)
		}
	}
}

func TestSmallSavesStaySmall(t *testing.T) {
	const saves = 3000
	r := newRig(t, NewBudget(ample))
	table, queue := r.Table("cells", newText), r.Queue("timers")
	for i := range saves {
		set(table, scattered(i), numbered(i))
		queue.Push(event.Time(i), scattered(i), nil)
		r.save()
		if size := len(r.inFlight.Checkpoint.Data); size > 400 {
			t.Fatalf("the manifest has %d bytes after %d saves", size, i)
		}
	}
	r.land()
	if r.log.commits != saves || r.log.putBytes > saves*2*tinyRun {
		t.Errorf("%d saves took %d commits and %d bytes", saves, r.log.commits, r.log.putBytes)
	}
	r.checkBlobs()
}

func TestWhatEndsBetweenSavesIsNeverStored(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	r.fill(100, "a")
	r.restart()
	table, queue := r.Table("cells", newText), r.Queue("timers")
	set(table, []byte("brief"), nil)
	table.Delete([]byte("brief"))
	table.Delete([]byte("absent"))
	table.Get(numbered(1))
	queue.Push(1, []byte("brief"), nil)
	queue.Pop()
	r.save()
	if n := len(r.inFlight.Put); n > 0 {
		t.Errorf("%d blobs were put", n)
	}
}

func TestMissesRarelyRead(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	for round := range 4 { // the merge of equal runs has its filter folded
		r.fill(3000, string(rune('a'+round)))
		r.restart()
	}
	table := r.Table("cells", newText)
	r.log.reads = 0
	for i := range 3000 {
		if table.Get(append(numbered(i*7%3000), 'x')) != nil {
			t.Fatal("found a cell that was never made")
		}
	}
	if r.log.reads > 30 {
		t.Errorf("3000 misses took %d reads", r.log.reads)
	}
	r.checkFilled(3000, "d")
}

func TestCrashAfterWritingAheadLeavesTheOldState(t *testing.T) {
	r := newRig(t, NewBudget(1<<20))
	r.fill(3000, "a")
	r.restart()
	before := len(r.storedBlobs())
	r.fill(10_000, "b")
	r.save()
	r.crash()
	if len(r.storedBlobs()) == before {
		t.Fatal("nothing was written ahead")
	}
	r.checkFilled(3000, "a")

	r.fill(5000, "c")
	r.restart()
	r.sweep()
	r.checkBlobs()
	r.checkFilled(5000, "c")
}

func TestStartingAfreshSparesTheOldStateUntilTheCommit(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	r.fill(100, "a")
	r.restart()
	var err error
	r.Store, err = Open(r.log, space, nil, r.budget)
	r.must(err)
	r.fill(5000, "b")
	r.save()
	r.crash()
	r.checkFilled(100, "a")
}

func TestFencedWriteAheadFailsTheSave(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	r.fill(5000, "a")
	_, err := r.log.Claim(owner)
	r.must(err)
	if _, err := r.Save(&log.Commit{Lease: r.lease}); !errors.Is(err, log.ErrFenced) || !errors.Is(r.Err(), log.ErrFenced) {
		t.Errorf("Save: %v, and Err: %v", err, r.Err())
	}
}

func TestHugeEntriesSpanBlobs(t *testing.T) {
	r := newRig(t, NewBudget(0))
	huge := bytes.Repeat([]byte("0123456"), 1<<20)
	set(r.Table("cells", newText), []byte("k"), huge)
	r.Queue("rows").Push(1, huge[:100_000], huge)
	r.restart()
	cell := r.Table("cells", newText).Get([]byte("k"))
	_, key, payload, _ := r.Queue("rows").Peek()
	r.must(r.Err())
	if !bytes.Equal(*cell.(*text), huge) || !bytes.Equal(key, huge[:100_000]) || !bytes.Equal(payload, huge) {
		t.Error("the entries came back changed")
	}
	if r.log.largestBlob > maxBlobSize {
		t.Errorf("a blob has %d bytes", r.log.largestBlob)
	}
	r.checkBlobs()
}

func TestPeekedBytesOutliveTheirPair(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	queue := r.Queue("rows")
	var peeked [][]byte
	for i := range 30_000 {
		queue.Push(event.Time(i), nil, numbered(i))
		if i%2 == 1 {
			_, _, payload, _ := queue.Peek()
			peeked = append(peeked, payload)
			queue.Pop()
		}
		if i%7000 == 0 {
			r.save()
		}
	}
	for i, payload := range peeked {
		if !bytes.Equal(payload, numbered(i)) {
			t.Fatalf("payload %d became %x", i, payload)
		}
	}
}

func TestUnopenedStateIsKept(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	r.fill(100, "a")
	r.Queue("cells/timers").Push(7, nil, nil)
	r.restart()
	r.restart()
	r.checkFilled(100, "a")
	if next := r.Queue("cells/timers").Next(); next != 7 {
		t.Errorf("the first timer is at %d", next)
	}
}

func TestEmptyingATableFreesItsBlobs(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	r.fill(1000, "a")
	r.restart()
	for i := range 1000 {
		r.Table("cells", newText).Delete(numbered(i))
	}
	r.restart()
	if left := r.storedBlobs(); len(left) > 0 {
		t.Errorf("blobs %v are left", left)
	}
}

func TestSweepDropsSpacesThatAreNotLive(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	r.fill(100, "a")
	r.restart()
	if err := Sweep(r.log, map[string][]byte{space: []byte("damaged")}); !errors.Is(err, log.ErrCorrupt) {
		t.Errorf("with a damaged manifest: %v", err)
	}
	r.checkBlobs()
	r.must(Sweep(r.log, map[string][]byte{"other": r.manifest()}))
	if left := r.storedBlobs(); len(left) > 0 {
		t.Errorf("blobs %v are left", left)
	}
}

func TestDamagedBlobsStopTheStore(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"flipped bit": func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
		"cut short":   func(b []byte) []byte { return b[:len(b)-1] },
		"empty":       func([]byte) []byte { return nil },
	}
	uses := map[string]func(*rig, flow.Table, *Queue){
		"get":  func(_ *rig, table flow.Table, _ *Queue) { table.Get(numbered(50)) },
		"each": func(_ *rig, table flow.Table, _ *Queue) { table.Each(func([]byte, flow.Cell) bool { return true }) },
		"pop": func(_ *rig, _ flow.Table, queue *Queue) {
			for range 100 {
				queue.Pop()
			}
		},
		"open": func(r *rig, _ flow.Table, _ *Queue) {
			r.crash()
			r.Table("cells", newText).Edit(numbered(1))
			r.Queue("rows").Pop()
		},
	}
	for damageName, damage := range damages {
		for useName, use := range uses {
			t.Run(damageName+"/"+useName, func(t *testing.T) {
				r := newRig(t, NewBudget(ample))
				r.fill(100, "a")
				for i := range 100 {
					r.Queue("rows").Push(event.Time(i), nil, make([]byte, 1000))
				}
				r.restart()
				table, queue := r.Table("cells", newText), r.Queue("rows")
				r.log.damage = damage
				use(r, table, queue)
				if _, err := r.Save(&log.Commit{Lease: r.lease}); !errors.Is(err, log.ErrCorrupt) {
					t.Errorf("Save: %v", err)
				}
			})
		}
	}
}

var errFussy = errors.New("fussy")

type fussy struct{}

func (fussy) AppendBinary([]byte) ([]byte, error) { return nil, errFussy }
func (fussy) UnmarshalBinary([]byte) error        { return errFussy }

func TestCellErrorsNameTheTable(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	r.fill(1, "a")
	r.restart()
	for key, want := range []string{"state cells of job: decoding a cell: fussy", "state cells of job: encoding a cell: fussy"} {
		r.Table("cells", func() flow.Cell { return fussy{} }).Edit(numbered(key))
		if _, err := r.Save(&log.Commit{Lease: r.lease}); !errors.Is(err, errFussy) || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
		r.crash()
	}
}
