package hub

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
)

var harms = flag.Int("harms", 36, "how many copies of a store the damage sweep harms")

var stateBlob = log.BlobID{Space: "pipeline/p/x", Number: 1}

func needingOneBlob() Check {
	return Check{Needs: func(string, log.Checkpoint) ([]log.BlobID, error) { return []log.BlobID{stateBlob}, nil }}
}

func anyone(string, int32) bool { return true }

// transact writes to a in a transaction, and leaves it open.
func (r *rig) transact(name, text string) Transactor {
	who := Transactor{Name: name, Producer: log.Producer{ID: log.NoProducer}, MaySend: anyone, MayRead: anyone}
	who.Producer = must(r.ClaimTransactor(who, time.Minute))
	r.ok(r.Enlist(who, []log.Position{at(0, 0)}))
	draft := log.NewDraft("")
	for _, e := range parse(text) {
		draft.Topic("a").Add(0, &e)
	}
	sealed := draft.Seal()
	sealed.Batches()[0].Role, sealed.Batches()[0].ProducerID = log.InTransaction, who.ID
	must(r.Produce([]log.Produced{{Events: sealed, Producer: who.Producer, Transactional: true}})[0].Wait())
	return who
}

func noise(dice *rand.Rand, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = 'A' + byte(dice.IntN(58))
	}
	return string(text)
}

// live gives a rig three lives, so that it has several tables and value logs, and leaves the last running.
func (r *rig) live(dice *rand.Rand) {
	r.ok(r.Declare(log.TopicConfig{Name: "table", Partitions: 1, Compact: true}))
	r.setQueue(QueueConfig{})
	for range 3 {
		r.restart()
		for i := range 25 {
			r.send("a", noise(dice, 1+dice.IntN(900))+" "+noise(dice, 9))
			r.send("table", fmt.Sprintf("k%d=%s", i%9, noise(dice, 1+dice.IntN(700))))
		}
		r.ok(r.EndTransaction(r.transact("t", "aborted"), false))
		r.ok(r.EndTransaction(r.transact("t", "committed"), true))
		must(r.Commit(log.Commit{
			Lease: must(r.Claim("pipeline/p")), Put: []log.Blob{{ID: stateBlob, Data: []byte(noise(dice, 2000))}},
			Checkpoint: &log.Checkpoint{Positions: []log.Position{at(1, 5)}, Data: []byte(noise(dice, 600))},
		}).Wait())
		r.ok(errors.Join(r.ResetGroup("g", "a", Latest()), r.SetSetting("s", []byte(noise(dice, 20)))))
		must(r.queue().Receive(r.t.Context(), 2, 0))
		r.sweep()
	}
}

// place is where an event is, or what a record is called.
type place struct {
	log.Position
	record string
}

// sight is all that a namespace shows.
type sight struct {
	shown   map[place]string
	expired map[log.Position]bool
	errs    []error
}

func look(n *Namespace) sight {
	s := sight{map[place]string{}, map[log.Position]bool{}, nil}
	for _, t := range n.Topics() {
		for _, from := range must(log.Oldest(n, t.Name)) {
			s.errs = append(s.errs, s.read(n, from))
		}
	}
	blob, blobErr := n.Blob(stateBlob)
	setting, settingErr := n.Setting("s")
	group, _ := n.Group("g")
	s.errs = slices.DeleteFunc(append(s.errs, blobErr, settingErr), func(err error) bool { return err == nil })
	for name, value := range map[string]any{"blob": blob, "setting": setting, "checkpoint": must(n.Checkpoint("pipeline/p")), "group": group.Partitions} {
		s.shown[place{record: name}] = fmt.Sprint(value)
	}
	return s
}

func (s sight) read(n *Namespace, from log.Position) error {
	reader := n.Follow([]log.Position{from}, log.ReadOptions{ChunkBytes: 1})
	for {
		chunk, err := reader.Next()
		if chunk == nil {
			return err
		}
		for _, gap := range chunk.Expired {
			for range gap.Count {
				gap.Offset--
				s.expired[gap.Position] = true
			}
		}
		events, err := chunk.Events(nil)
		if err != nil {
			return err
		}
		for i, e := range events {
			s.shown[place{Position: log.Position{Topic: from.Topic, Partition: from.Partition, Offset: e.Offset}}] = format(events[i : i+1])
		}
	}
}

func names(v status.VerifyReport, at log.Position) bool {
	return slices.ContainsFunc(v.Damage, func(d status.Damage) bool {
		return d.Span != nil && d.Topic == at.Topic && d.Partition == at.Partition && d.First <= at.Offset && at.Offset <= d.Last
	})
}

func filesOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && entry.Name() != "lock" && entry.Name() != "reserve" {
			files[path] = string(storetest.Written(t, path))
		}
		return nil
	})
	return files
}

// harm does one thing to one file. Those that hold data are chosen most.
func harm(t *testing.T, dice *rand.Rand, dir string) (what string) {
	files := filesOf(t, dir)
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(files)) {
		paths = append(paths, slices.Repeat([]string{path}, min(1+len(files[path])/2000, 4))...)
	}
	path := paths[dice.IntN(len(paths))]
	size := int64(len(files[path]) + 1)
	at := []int64{dice.Int64N(size), dice.Int64N(size), dice.Int64N(min(size, 40)), size - 1 - dice.Int64N(min(size, 60))}[dice.IntN(4)]
	at = min(at, must(os.Stat(path)).Size()-1)
	switch dice.IntN(8) {
	case 0:
		what = fmt.Sprint("removed ", os.Remove(path))
	case 1, 2:
		what = fmt.Sprint("cut ", os.Truncate(path, at))
	case 3:
		file := must(os.OpenFile(path, os.O_WRONLY, 0))
		must(file.WriteAt(make([]byte, min(512, size-at)), at))
		what = fmt.Sprint("zeroed ", file.Close())
	default:
		storetest.Flip(t, path, at, byte(1+dice.IntN(255)))
		what = "flipped"
	}
	return fmt.Sprint(filepath.Base(path), " at ", at, ": ", what)
}

// salvage puts the rig on a new store, with what is whole in dir.
func (r *rig) salvage(dir string) status.VerifyReport {
	r.dir = r.t.TempDir()
	h := must(Open(r.dir, Options{Now: r.now, SweepEvery: -1}))
	verdict, err := h.Salvage(r.t.Context(), dir, needingOneBlob())
	r.ok(errors.Join(err, h.Close()))
	r.restart()
	return verdict
}

func TestWhereverAStoreIsHarmedItsDataIsIntactOrTheDamageIsReported(t *testing.T) {
	origin := newRig(t, plain("a", 2))
	origin.live(rand.New(rand.NewPCG(0, 0)))
	want, killed := look(origin.Namespace), storetest.Copy(t, origin.dir)
	origin.ok(errors.Join(append(want.errs, origin.hub.Close())...))
	outcomes, count := map[string]int{}, *harms
	if testing.Short() {
		count /= 6
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dir := storetest.Copy(t, []string{origin.dir, killed}[seed%2])
			t.Log(harm(t, rand.New(rand.NewPCG(seed, 1)), dir))
			r := &rig{t: t, now: origin.now}
			r.free.Store(1 << 40)
			before := filesOf(t, dir)
			verdict, err := VerifyFolder(t.Context(), dir, needingOneBlob())
			if err != nil && strings.Contains(err.Error(), "use a newer Weir") {
				return // the format's number is now another
			}
			r.ok(err)
			r.equal(r.salvage(dir), verdict)
			defer r.hub.Close()
			r.equal(maps.Equal(filesOf(t, dir), before), true)
			r.checkSalvaged(want, verdict)
			outcomes[r.checkOpened(dir, want, verdict)]++
		})
	}
	t.Log(outcomes)
}

// checkSalvaged demands that each event is there, or else is both named and counted by its reader.
func (r *rig) checkSalvaged(want sight, verdict status.VerifyReport) {
	got := look(r.Namespace)
	for at, value := range want.shown {
		switch shown, has := got.shown[at]; {
		case shown == value:
		case at.record != "" && verdict.Damaged():
		case has || !names(verdict, at.Position) || !got.expired[at.Position]:
			r.t.Fatalf("salvaged %+v as %.20q, and not %.20q, with %+v", at, shown, value, verdict)
		}
	}
	for at, shown := range got.shown {
		// What a lost compaction had removed comes back.
		if _, known := want.shown[at]; !known && (at.Topic != "table" || len(verdict.Files) == 0) {
			r.t.Fatalf("the salvage shows %.20q at %+v", shown, at)
		}
	}
	again := must(r.hub.Verify(r.t.Context(), Check{Needs: func(string, log.Checkpoint) ([]log.BlobID, error) { return nil, nil }}))
	r.equal(again.Damage, []status.Damage(nil))
	for _, start := range must(r.Publish("a", []event.Event{{Partition: 0}, {Partition: 1}})).Starts {
		_, used := want.shown[place{Position: start}]
		r.equal(used, false)
	}
}

// checkOpened demands that the harmed store itself shows nothing false, and leaves nothing out in silence.
func (r *rig) checkOpened(dir string, want sight, verdict status.VerifyReport) (outcome string) {
	h, err := Open(dir, Options{Now: r.now, SweepEvery: -1})
	if err != nil {
		r.equal(verdict.Damaged() && (errors.Is(err, ErrDamaged) || errors.Is(err, log.ErrCorrupt)), true)
		return "refused"
	}
	defer h.Close()
	got := look(must(h.Namespace("test")))
	if len(got.errs) == 0 {
		r.equal(maps.Equal(got.shown, want.shown), true)
		return "intact"
	}
	r.equal(verdict.Damaged() && must(h.Verify(r.t.Context(), needingOneBlob())).Damaged(), true)
	for _, err := range got.errs {
		r.is(err, log.ErrCorrupt)
	}
	for at, shown := range got.shown {
		if at.record == "" {
			r.equal(shown, want.shown[at])
		}
	}
	return "reported on reading"
}

func (r *rig) spoil(topic string, offset int64) {
	p := must(r.findPartition(topic, 0))
	b := must(p.read(offset, 0)).Batches[0]
	r.ok(r.hub.store.Write(store.SelfChecked(p.batchKey(b.LastOffset, b.Arrived), []byte("spoilt"))))
}

func spans(damage []status.Damage) (all []status.Span) {
	for _, d := range damage {
		if d.Span != nil {
			all = append(all, *d.Span)
		}
	}
	return all
}

func TestEveryKindOfReaderIsToldWhatASalvageLeftOut(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.setQueue(QueueConfig{})
	for _, text := range []string{"0", "1 2", "3", "4"} {
		r.send("a", text)
	}
	r.spoil("a", 1)
	r.spoil("a", 4)
	r.ok(r.hub.Close())
	lost := []status.Span{{Topic: "a", First: 1, Last: 2}, {Topic: "a", First: 4, Last: 4}}
	r.equal(spans(r.salvage(r.dir).Damage), lost)
	r.restore(r.backUp(""))
	verdict := must(r.hub.Verify(t.Context(), needingOneBlob()))
	r.equal([]any{verdict.Damaged(), spans(verdict.Salvaged)}, []any{false, lost})

	// A gap never shares a chunk with the events before it, which a pipeline that stopped there would miss.
	var told []string
	reader := r.Follow([]log.Position{at(0, 0)}, log.ReadOptions{})
	for chunk := must(reader.Next()); chunk != nil; chunk = must(reader.Next()) {
		told = append(told, fmt.Sprint(chunk.Expired, format(must(chunk.Events(nil)))))
	}
	r.equal(told, []string{"[]0", "[{{a 0 3} 2}]3", "[{{a 0 5} 1}]"})
	r.receives(9, "0 3")
	r.equal(r.queue().Status().Expired, int64(3))
	r.equal(must(r.ReadStored(at(0, 1), 1<<20, ReadCommitted)).Batches[0].FirstOffset, int64(3))

	r.equal(r.send("a", "5").Starts, []log.Position{at(0, 5)})
	must(r.DeleteBefore(at(0, 5)))
	r.sweep()
	r.equal(r.stored(r.key(kindLoss)), 0)
}

func TestASalvageShowsNoAbortedEventAndLeavesNoTransactionHanging(t *testing.T) {
	r := newRig(t, plain("a", 1))
	first := r.transact("first", "aborted")
	r.ok(r.EndTransaction(first, false))
	r.transact("forgotten", "undecided")
	r.send("a", "plain")
	open := r.transact("open", "late")
	p := must(r.findPartition("a", 0))
	r.ok(r.hub.store.Write(store.Delete(p.abortedKey(first.ID).i64(1)), store.Delete(p.key(kindPartition)), store.Delete(r.transactorKey("forgotten"))))
	r.ok(r.hub.Close())
	r.equal(r.salvage(r.dir).Damaged(), true)
	r.holds("a", "plain")
	r.ok(r.EndTransaction(open, true))
	r.holds("a", "plain late")
}

func TestEventsAreSalvagedEvenIfTheirTopicsNameIsLost(t *testing.T) {
	r := newRig(t, plain("a", 2))
	r.send("a", "1 2")
	spoilt := []byte("spoilt")
	r.ok(r.hub.store.Write(store.SelfChecked(r.key(kindTopic).u64(1), spoilt), store.SelfChecked(key{kindNamespace}.text("test"), spoilt)))
	r.ok(r.hub.Close())
	r.equal(len(r.salvage(r.dir).Damage), 2)
	r.equal(format(readAll(must(r.hub.Namespace("salvaged-1")), "salvaged-1")), "1 2")
}

func TestRetentionPassesOverDamage(t *testing.T) {
	r := newRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour})
	r.send("a", "1")
	r.spoil("a", 0)
	r.pass(time.Hour)
	r.send("a", "2")
	r.equal(must(r.hub.Verify(t.Context(), needingOneBlob())).Damaged(), true)
	r.sweep()
	r.equal(must(r.hub.Verify(t.Context(), needingOneBlob())).Damaged(), false)
}

func TestARunningHubIsToldOfADamagedTable(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.restart()
	storetest.Flip(t, must(filepath.Glob(r.dir + "/badger/*.sst"))[0], 9, 1)
	r.equal(len(must(r.hub.Verify(t.Context(), needingOneBlob())).Files), 1)
}
