package hub_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/hub/group"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/logtest"
	"github.com/weir/weir/internal/store"
)

func TestContract(t *testing.T) {
	logtest.Run(t, func(t *testing.T, now func() time.Time) (log.Log, func() log.Log) {
		r := NewRig(t)
		r.Now = now
		restart := func() log.Log { r.Restart(); return r.Namespace }
		return restart(), restart
	})
}

func TestNamespacesShareNothing(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	other := Must(r.Hub.Namespace("other"))
	r.OK(other.Declare(Plain("a", 2)))
	r.Send("a", "ours")
	r.Equal(Must(other.Publish("a", Parse("theirs"))).Seq, uint64(1))
	r.OK(other.SetSetting("s", []byte("x")))
	r.Restart()
	r.Equal(r.Hub.Namespaces(), []string{"other", "test"})
	r.Holds("a", "ours")
	r.Equal(Format(ReadAll(Must(r.Hub.Namespace("other")), "a")), "theirs")
	r.Equal(len(Must(r.Settings(""))), 0)
}

func TestSettingsLast(t *testing.T) {
	r := NewRig(t)
	for _, name := range []string{"revoked/a", "revoked/ab", "revoked/c", "units"} {
		r.OK(r.SetSetting(name, []byte(name)))
	}
	r.OK(r.SetSetting("revoked/c", nil))
	r.Restart()
	r.Equal(Must(r.Settings("revoked/")), map[string][]byte{"revoked/a": []byte("revoked/a"), "revoked/ab": []byte("revoked/ab")})
	r.Equal(Must(r.Setting("units")), []byte("units"))
	r.Equal(Must(r.Setting("unit")), []byte(nil))
	r.Equal(Must(r.Setting("revoked/c")), []byte(nil))
}

func TestOutsidersNameTopicsInAnyCaseAndSeeNoneOfWeirsOwn(t *testing.T) {
	r := NewRig(t, Plain("Orders", 1), Plain(log.InternalPrefix+"journal", 1))
	r.Equal(Must(r.Resolve("ORDERS")).Name, "Orders")
	r.Is(ErrorOf(r.Resolve("__WEIR.journal")), log.ErrNoTopic)
	r.Equal(len(r.Topics()), 1)
}

func TestARecreatedTopicInheritsNothing(t *testing.T) {
	r := NewRig(t, Plain("a", 2), Plain("b", 1))
	old := Must(r.Topic("a")).ID
	r.Send("a", "1 2 3")
	r.SaveCheckpoint("pipeline/p", log.Position{Topic: "a", Offset: 2}, log.Position{Topic: "b"})
	r.OK(r.Groups.Reset("g", "a", hub.Latest()))
	r.OK(r.DeleteTopic("a"))
	r.Is(ErrorOf(r.Publish("a", Parse("x"))), log.ErrNoTopic)
	r.Restart()
	r.OK(r.Declare(Plain("a", 1)))
	r.Equal(r.Send("a", "new").Starts, []log.Position{{Topic: "a"}})
	r.Sweep()
	r.Holds("a", "new")
	r.Equal(Must(r.Checkpoint("pipeline/p")).Positions, []log.Position{{Topic: "b"}})
	r.Is(ErrorOf(r.Groups.Status("g")), group.ErrNoGroup)
	r.Equal(r.CountKeys(r.Env().Keys.Key(layout.KindBatch).U64(old)), 0)
}

func TestATimeFindsItsOffset(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	var arrivals []event.Time
	for i := range 20 {
		r.Pass(time.Duration(i%3) * time.Second)
		arrived := r.Send("a", strings.Repeat("x ", 1+i%4)).Arrived
		for range 1 + i%4 {
			arrivals = append(arrivals, arrived)
		}
	}
	for at := arrivals[0].Add(-time.Second); at < arrivals[len(arrivals)-1].Add(2*time.Second); at = at.Add(time.Second / 2) {
		want := 0
		for want < len(arrivals) && arrivals[want] < at {
			want++
		}
		r.Equal(Must(r.OffsetAt("a", 0, at)), int64(want))
	}
}

func TestDamageIsReportedWithItsPlace(t *testing.T) {
	for name, damage := range map[string]func(k layout.Key, stored []byte) store.Entry{
		"missing":        func(k layout.Key, _ []byte) store.Entry { return store.Delete(k) },
		"emptied":        func(k layout.Key, _ []byte) store.Entry { return store.SelfChecked(k, []byte{}) },
		"flipped header": func(k layout.Key, stored []byte) store.Entry { stored[9]++; return store.SelfChecked(k, stored) },
		"flipped body": func(k layout.Key, stored []byte) store.Entry {
			stored[len(stored)-3]++
			return store.SelfChecked(k, stored)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := NewRig(t, Plain("a", 1))
			for range 3 {
				r.Send("a", "one two")
			}
			b := Must(r.Read(log.Position{Topic: "a", Offset: 2}, 0)).Batches[0]
			r.OK(r.Env().Store.Write(damage(Must(r.FindPartition("a", 0)).Keys().BatchKey(b.LastOffset, b.Arrived), b.Marshal())))
			r.Restart()
			chunk, err := log.NewReader(r, Must(log.Oldest(r, "a")), log.ReadOptions{}).Next()
			if err == nil {
				_, err = chunk.Events(nil)
			}
			r.Is(err, log.ErrCorrupt)
			r.Equal(strings.Contains(err.Error(), `topic "a", partition 0, offsets 2 to 3`), true)
		})
	}
}

func TestAFullDiskRefusesEventsUntilThereIsRoom(t *testing.T) {
	r := NewRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour})
	r.Send("a", "1")
	r.Free.Store(100 << 20)
	r.Is(ErrorOf(r.Publish("a", Parse("2"))), hub.ErrDiskFull)
	r.Is(r.Hub.Err(), hub.ErrDiskFull)
	r.Holds("a", "1")
	r.OK(r.Groups.Reset("g", "a", hub.Latest()))
	r.Pass(time.Hour)
	r.Sweep()
	r.Free.Store(1 << 30)
	r.Equal(r.Send("a", "3").Seq, uint64(2))
	r.Holds("a", "3")
}

func TestAClosedHubSaysSo(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.Is(ErrorOf(broker.Open(r.Dir, hub.Options{})), hub.ErrLocked)
	r.OK(r.Hub.Close())
	r.Is(ErrorOf(r.Publish("a", Parse("x"))), hub.ErrClosed)
	r.Is(ErrorOf(r.Setting("x")), hub.ErrClosed)
}

func TestANamespaceWorksWhileAnotherIsLocked(t *testing.T) {
	r := NewRig(t)
	unlock := Must(r.Hub.Namespace("other")).LockAll()
	defer unlock()
	r.OK(Must(r.Hub.Namespace("test")).Declare(Plain("a", 1)))
	r.Send("a", "1 2")
	r.Equal(Must(r.DeleteBefore(At(0, 1))), int64(1))
	r.Holds("a", "2")
}

func TestOneCacheBoundHoldsForAllNamespaces(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.Send("a", "old")
	p := Must(r.FindPartition("a", 0))
	r.Equal(p.CachedBatches(), 1)

	other := Must(r.Hub.Namespace("other"))
	r.OK(other.Declare(Plain("a", 1)))
	incompressible := make([]byte, hub.MaxCacheBytes/4)
	Must(rand.NewChaCha8([32]byte{}).Read(incompressible))
	for range 4 {
		Must(other.Publish("a", []event.Event{{Body: incompressible}}))
	}
	r.Equal(p.CachedBatches(), 0)
	r.Holds("a", "old")
}
