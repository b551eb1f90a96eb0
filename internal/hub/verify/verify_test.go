package verify_test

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
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/hub/verify"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
)

var harms = flag.Int("harms", 36, "how many copies of a store the damage sweep harms")

var stateBlob = log.BlobID{Space: "pipeline/p/x", Number: 1}

func needingOneBlob() verify.Options {
	return verify.Options{Needs: func(string, log.Checkpoint) ([]log.BlobID, error) { return []log.BlobID{stateBlob}, nil }}
}

func noise(dice *rand.Rand, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = 'A' + byte(dice.IntN(58))
	}
	return string(text)
}

// live gives a rig three lives, so that it has several tables and value logs, and leaves the last running.
func live(r *Rig, dice *rand.Rand) {
	r.OK(r.Declare(log.TopicConfig{Name: "table", Partitions: 1, Compact: true}))
	r.SetQueue(queue.Config{})
	for range 3 {
		r.Restart()
		for i := range 25 {
			r.Send("a", noise(dice, 1+dice.IntN(900))+" "+noise(dice, 9))
			r.Send("table", fmt.Sprintf("k%d=%s", i%9, noise(dice, 1+dice.IntN(700))))
		}
		r.OK(r.Transactions.End(r.Transact("t", "aborted"), false))
		r.OK(r.Transactions.End(r.Transact("t", "committed"), true))
		Must(r.Commit(log.Commit{
			Lease: Must(r.Claim("pipeline/p")), Put: []log.Blob{{ID: stateBlob, Data: []byte(noise(dice, 2000))}},
			Checkpoint: &log.Checkpoint{Positions: []log.Position{At(1, 5)}, Data: []byte(noise(dice, 600))},
		}).Wait())
		r.OK(errors.Join(r.Groups.Reset("g", "a", hub.Latest()), r.SetSetting("s", []byte(noise(dice, 20)))))
		Must(r.Queue().Receive(r.T.Context(), 2, 0))
		r.Sweep()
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

func look(n *hub.Namespace) sight {
	s := sight{map[place]string{}, map[log.Position]bool{}, nil}
	for _, t := range n.Topics() {
		for _, from := range Must(log.Oldest(n, t.Name)) {
			s.errs = append(s.errs, s.read(n, from))
		}
	}
	blob, blobErr := n.Blob(stateBlob)
	setting, settingErr := n.Setting("s")
	g, _ := broker.Of(n).Groups.Status("g")
	s.errs = slices.DeleteFunc(append(s.errs, blobErr, settingErr), func(err error) bool { return err == nil })
	for name, value := range map[string]any{"blob": blob, "setting": setting, "checkpoint": Must(n.Checkpoint("pipeline/p")), "group": g.Partitions} {
		s.shown[place{record: name}] = fmt.Sprint(value)
	}
	return s
}

func (s sight) read(n *hub.Namespace, from log.Position) error {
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
			s.shown[place{Position: log.Position{Topic: from.Topic, Partition: from.Partition, Offset: e.Offset}}] = Format(events[i : i+1])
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
	at = min(at, Must(os.Stat(path)).Size()-1)
	switch dice.IntN(8) {
	case 0:
		what = fmt.Sprint("removed ", os.Remove(path))
	case 1, 2:
		what = fmt.Sprint("cut ", os.Truncate(path, at))
	case 3:
		file := Must(os.OpenFile(path, os.O_WRONLY, 0))
		Must(file.WriteAt(make([]byte, min(512, size-at)), at))
		what = fmt.Sprint("zeroed ", file.Close())
	default:
		storetest.Flip(t, path, at, byte(1+dice.IntN(255)))
		what = "flipped"
	}
	return fmt.Sprint(filepath.Base(path), " at ", at, ": ", what)
}

// salvage puts the rig on a new store, with what is whole in dir.
func salvage(r *Rig, dir string) status.VerifyReport {
	r.Dir = r.T.TempDir()
	h := Must(broker.Open(r.Dir, hub.Options{Now: r.Now, SweepEvery: -1}))
	result, err := verify.Salvage(r.T.Context(), h, dir, needingOneBlob())
	r.OK(errors.Join(err, h.Close()))
	r.Restart()
	return result
}

func TestWhereverAStoreIsHarmedItsDataIsIntactOrTheDamageIsReported(t *testing.T) {
	origin := NewRig(t, Plain("a", 2))
	live(origin, rand.New(rand.NewPCG(0, 0)))
	want, killed := look(origin.Namespace), storetest.Copy(t, origin.Dir)
	origin.OK(errors.Join(append(want.errs, origin.Hub.Close())...))
	outcomes, count := map[string]int{}, *harms
	if testing.Short() {
		count /= 6
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dir := storetest.Copy(t, []string{origin.Dir, killed}[seed%2])
			t.Log(harm(t, rand.New(rand.NewPCG(seed, 1)), dir))
			r := &Rig{T: t, Now: origin.Now}
			r.Free.Store(1 << 40)
			before := filesOf(t, dir)
			result, err := verify.Folder(t.Context(), dir, needingOneBlob())
			if err != nil && strings.Contains(err.Error(), "use a newer Weir") {
				return // the format's number is now another
			}
			r.OK(err)
			r.Equal(salvage(r, dir), result)
			defer r.Hub.Close()
			r.Equal(maps.Equal(filesOf(t, dir), before), true)
			checkSalvaged(r, want, result)
			outcomes[checkOpened(r, dir, want, result)]++
		})
	}
	t.Log(outcomes)
}

// checkSalvaged demands that each event is there, or else is both named and counted by its reader.
func checkSalvaged(r *Rig, want sight, result status.VerifyReport) {
	got := look(r.Namespace)
	for at, value := range want.shown {
		switch shown, has := got.shown[at]; {
		case shown == value:
		case at.record != "" && result.Damaged():
		case has || !names(result, at.Position) || !got.expired[at.Position]:
			r.T.Fatalf("salvaged %+v as %.20q, and not %.20q, with %+v", at, shown, value, result)
		}
	}
	for at, shown := range got.shown {
		// What a lost compaction had removed comes back.
		if _, known := want.shown[at]; !known && (at.Topic != "table" || len(result.Files) == 0) {
			r.T.Fatalf("the salvage shows %.20q at %+v", shown, at)
		}
	}
	again := Must(verify.Hub(r.T.Context(), r.Hub, verify.Options{Needs: func(string, log.Checkpoint) ([]log.BlobID, error) { return nil, nil }}))
	r.Equal(again.Damage, []status.Damage(nil))
	for _, start := range Must(r.Publish("a", []event.Event{{Partition: 0}, {Partition: 1}})).Starts {
		_, used := want.shown[place{Position: start}]
		r.Equal(used, false)
	}
}

// checkOpened demands that the harmed store itself shows nothing false, and leaves nothing out in silence.
func checkOpened(r *Rig, dir string, want sight, result status.VerifyReport) (outcome string) {
	h, err := broker.Open(dir, hub.Options{Now: r.Now, SweepEvery: -1})
	if err != nil {
		r.Equal(result.Damaged() && (errors.Is(err, hub.ErrDamaged) || errors.Is(err, log.ErrCorrupt)), true)
		return "refused"
	}
	defer h.Close()
	got := look(Must(h.Namespace("test")))
	if len(got.errs) == 0 {
		r.Equal(maps.Equal(got.shown, want.shown), true)
		return "intact"
	}
	r.Equal(result.Damaged() && Must(verify.Hub(r.T.Context(), h, needingOneBlob())).Damaged(), true)
	for _, err := range got.errs {
		r.Is(err, log.ErrCorrupt)
	}
	for at, shown := range got.shown {
		if at.record == "" {
			r.Equal(shown, want.shown[at])
		}
	}
	return "reported on reading"
}

func spoil(r *Rig, topic string, offset int64) {
	p := Must(r.FindPartition(topic, 0))
	b := Must(p.ReadRaw(offset, 0)).Batches[0]
	r.OK(r.Env().Store.Write(store.SelfChecked(p.Keys().BatchKey(b.LastOffset, b.Arrived), []byte("spoilt"))))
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
	r := NewRig(t, Plain("a", 1))
	r.SetQueue(queue.Config{})
	for _, text := range []string{"0", "1 2", "3", "4"} {
		r.Send("a", text)
	}
	spoil(r, "a", 1)
	spoil(r, "a", 4)
	r.OK(r.Hub.Close())
	lost := []status.Span{{Topic: "a", First: 1, Last: 2}, {Topic: "a", First: 4, Last: 4}}
	r.Equal(spans(salvage(r, r.Dir).Damage), lost)
	r.Restore(r.BackUp(""))
	result := Must(verify.Hub(t.Context(), r.Hub, needingOneBlob()))
	r.Equal([]any{result.Damaged(), spans(result.Salvaged)}, []any{false, lost})

	// A gap never shares a chunk with the events before it, which a pipeline that stopped there would miss.
	var told []string
	reader := r.Follow([]log.Position{At(0, 0)}, log.ReadOptions{})
	for chunk := Must(reader.Next()); chunk != nil; chunk = Must(reader.Next()) {
		told = append(told, fmt.Sprint(chunk.Expired, Format(Must(chunk.Events(nil)))))
	}
	r.Equal(told, []string{"[]0", "[{{a 0 3} 2}]3", "[{{a 0 5} 1}]"})
	r.Receives(9, "0 3")
	r.Equal(r.Queue().Status().Expired, int64(3))
	r.Equal(Must(r.ReadStored(At(0, 1), 1<<20, hub.ReadCommitted)).Batches[0].FirstOffset, int64(3))

	r.Equal(r.Send("a", "5").Starts, []log.Position{At(0, 5)})
	Must(r.DeleteBefore(At(0, 5)))
	r.Sweep()
	r.Equal(r.CountKeys(r.Env().Keys.Key(layout.KindLoss)), 0)
}

func TestASalvageShowsNoAbortedEventAndLeavesNoTransactionHanging(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	first := r.Transact("first", "aborted")
	r.OK(r.Transactions.End(first, false))
	r.Transact("forgotten", "undecided")
	r.Send("a", "plain")
	open := r.Transact("open", "late")
	p := Must(r.FindPartition("a", 0))
	r.OK(r.Env().Store.Write(store.Delete(p.Keys().AbortedKey(first.ID).I64(1)), store.Delete(p.Keys().Key(layout.KindPartition)), store.Delete(r.Env().Keys.Key(layout.KindTransaction).Text("forgotten"))))
	r.OK(r.Hub.Close())
	r.Equal(salvage(r, r.Dir).Damaged(), true)
	r.Holds("a", "plain")
	r.OK(r.Transactions.End(open, true))
	r.Holds("a", "plain late")
}

func TestEventsAreSalvagedEvenIfTheirTopicsNameIsLost(t *testing.T) {
	r := NewRig(t, Plain("a", 2))
	r.Send("a", "1 2")
	spoilt := []byte("spoilt")
	r.OK(r.Env().Store.Write(store.SelfChecked(r.Env().Keys.Key(layout.KindTopic).U64(1), spoilt), store.SelfChecked(layout.Key{layout.KindNamespace}.Text("test"), spoilt)))
	r.OK(r.Hub.Close())
	r.Equal(len(salvage(r, r.Dir).Damage), 2)
	r.Equal(Format(ReadAll(Must(r.Hub.Namespace("salvaged-1")), "salvaged-1")), "1 2")
}

func TestRetentionPassesOverDamage(t *testing.T) {
	r := NewRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour})
	r.Send("a", "1")
	spoil(r, "a", 0)
	r.Pass(time.Hour)
	r.Send("a", "2")
	r.Equal(Must(verify.Hub(t.Context(), r.Hub, needingOneBlob())).Damaged(), true)
	r.Sweep()
	r.Equal(Must(verify.Hub(t.Context(), r.Hub, needingOneBlob())).Damaged(), false)
}

func TestARunningHubIsToldOfADamagedTable(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.Restart()
	storetest.Flip(t, Must(filepath.Glob(r.Dir + "/badger/*.sst"))[0], 9, 1)
	r.Equal(len(Must(verify.Hub(t.Context(), r.Hub, needingOneBlob())).Files), 1)
}
