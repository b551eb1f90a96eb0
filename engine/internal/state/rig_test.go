package state

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/memlog"
)

const (
	space = "job"
	owner = "pipeline/job"
	ample = 1 << 30
)

// text is a cell that keeps the bytes it is given and writes to them, as cells may.
type text []byte

func newText() flow.Cell { return new(text) }

func (c *text) AppendBinary(b []byte) ([]byte, error) { return append(b, *c...), nil }
func (c *text) UnmarshalBinary(b []byte) error        { *c = b; return nil }

func set(table flow.Table, key, value []byte) (made bool) {
	cell, made := table.Edit(key)
	c := cell.(*text)
	*c = append((*c)[:0], value...)
	return made
}

func numbered(i int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(i)) }

// scattered gives distinct keys in no order.
func scattered(i int) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(i)*0x9e3779b97f4a7c15)
}

// spyLog counts what a store asks of its log, and can damage what it reads.
type spyLog struct {
	log.Log
	commits, reads, putBytes, largestBlob int
	damage                                func([]byte) []byte
}

func (l *spyLog) Commit(c log.Commit) log.Pending {
	l.commits++
	for _, b := range c.Put {
		l.putBytes += len(b.Data)
		l.largestBlob = max(l.largestBlob, len(b.Data))
	}
	return l.Log.Commit(c)
}

func (l *spyLog) Blob(id log.BlobID) ([]byte, error) {
	l.reads++
	data, err := l.Log.Blob(id)
	if err == nil && l.damage != nil {
		data = l.damage(data)
	}
	return data, err
}

// rig plays the engine, at its slowest: a commit reaches the log only just before the next Save.
type rig struct {
	*Store
	t        testing.TB
	log      *spyLog
	budget   *Budget
	lease    log.Lease
	inFlight *log.Commit
}

func newRig(t testing.TB, budget *Budget) *rig {
	r := &rig{t: t, log: &spyLog{Log: memlog.New(time.Now)}, budget: budget}
	r.crash()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) save() {
	r.t.Helper()
	r.land()
	commit := log.Commit{Lease: r.lease}
	manifest, err := r.Save(&commit)
	r.must(err)
	commit.Checkpoint = &log.Checkpoint{Data: manifest}
	r.inFlight = &commit
}

func (r *rig) saveIfFull() {
	if r.Full() {
		r.save()
	}
}

func (r *rig) land() {
	r.t.Helper()
	if r.inFlight != nil {
		_, err := r.log.Commit(*r.inFlight).Wait()
		r.must(err)
		r.inFlight = nil
	}
}

func (r *rig) manifest() []byte {
	checkpoint, err := r.log.Checkpoint(owner)
	r.must(err)
	return checkpoint.Data
}

// crash loses the commit in flight, and opens the store from the checkpoint.
func (r *rig) crash() {
	r.t.Helper()
	if r.Store != nil {
		r.Close()
	}
	var err error
	r.inFlight = nil
	r.lease, err = r.log.Claim(owner)
	r.must(err)
	r.Store, err = Open(r.log, space, r.manifest(), r.budget)
	r.must(err)
}

func (r *rig) restart() {
	r.t.Helper()
	r.save()
	r.land()
	r.crash()
}

func (r *rig) sweep() { r.must(Sweep(r.log, map[string][]byte{space: r.manifest()})) }

func (r *rig) storedBlobs() (numbers []uint64) {
	ids, err := r.log.Blobs()
	r.must(err)
	for _, id := range ids {
		numbers = append(numbers, id.Number)
	}
	slices.Sort(numbers)
	return numbers
}

// checkBlobs wants the log to hold exactly the blobs that the stored manifest names.
func (r *rig) checkBlobs() {
	r.t.Helper()
	m, err := decodeManifest(r.manifest())
	r.must(err)
	var named []uint64
	for _, list := range slices.Concat(m.tables, m.queues) {
		for _, run := range list.runs {
			for number := run.first; number < run.last.end(); number++ {
				named = append(named, number)
			}
		}
	}
	slices.Sort(named)
	if stored := r.storedBlobs(); !slices.Equal(stored, named) {
		r.t.Fatalf("the log holds blobs %v, and the manifest names %v", stored, named)
	}
}
