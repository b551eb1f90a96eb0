package hub

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

func (r *rig) backUp(namespace string) []byte {
	var out bytes.Buffer
	must(r.hub.Backup(r.t.Context(), namespace, &out))
	return out.Bytes()
}

// restore puts the rig on a new store that holds the backups.
func (r *rig) restore(backups ...[]byte) {
	r.dir = r.t.TempDir()
	h := must(Open(r.dir, Options{Now: r.now, SweepEvery: -1}))
	for _, b := range backups {
		must(h.Restore(r.t.Context(), bytes.NewReader(b)))
	}
	r.ok(h.Close())
	r.restart()
}

// dump has every key of the hub, but for those that a restore makes anew.
func (r *rig) dump() map[string]string {
	all := map[string]string{}
	r.ok(r.hub.store.Scan(nil, []byte{1}, func(i store.Item) (bool, error) {
		if kind := i.Key()[0]; kind != kindProducerID && kind != kindLitter && kind != 0xff {
			all[string(i.Key())] = string(must(i.Unchecked()))
		}
		return true, nil
	}))
	return all
}

func TestARestoredStoreHasTheSameKeysAndValues(t *testing.T) {
	r := newRig(t, plain("a", 2), log.TopicConfig{Name: "table", Partitions: 1, Compact: true})
	r.send("a", "1 2 3")
	r.send("table", "k=1 l=1")
	r.send("table", "k=2 l=")
	r.sweep()
	r.checkpoint("pipeline/p", log.Position{Topic: "a", Offset: 1})
	must(r.Commit(log.Commit{Put: []log.Blob{{ID: log.BlobID{Space: "p"}, Data: make([]byte, 4096)}}}).Wait())
	must(r.PublishWith("a", parse("4"), PublishOptions{IdempotencyKey: "once"}))
	r.ok(must(r.hub.Namespace("unused")).SetSetting("s", []byte("x")))
	want := r.dump()
	r.restore(r.backUp(""))
	r.equal(r.dump(), want)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestWhatHappensDuringABackupIsNotInIt(t *testing.T) {
	r := newRig(t, plain("a", 1), log.TopicConfig{Name: "brief", Partitions: 1, Retention: time.Hour}, plain("doomed", 1))
	r.ok(r.SetSetting("filler", make([]byte, 1<<20))) // so that writing starts before any topic is read
	for _, topic := range []string{"a", "brief", "doomed"} {
		r.send(topic, "1 2")
	}
	var out bytes.Buffer
	must(r.hub.Backup(t.Context(), "", writerFunc(func(p []byte) (int, error) {
		if out.Len() == 0 {
			r.send("a", "3")
			r.ok(r.DeleteTopic("doomed"))
			r.pass(2 * time.Hour)
			r.sweep()
		}
		return out.Write(p)
	})))
	r.holds("brief", "")
	r.restore(out.Bytes())
	for _, topic := range []string{"a", "brief", "doomed"} {
		r.holds(topic, "1 2")
	}
}

func TestNamespacesAreBackedUpApartAndRestoredTogether(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.send("a", "ours")
	other := must(r.hub.Namespace("other"))
	r.ok(other.Declare(plain("a", 1)))
	must(other.Publish("a", parse("theirs")))
	ours, theirs := r.backUp("test"), r.backUp("other")
	r.equal(bytes.Contains(ours, []byte("theirs")) || bytes.Contains(theirs, []byte("ours")), false)

	r.restore(theirs)
	r.equal(len(r.Topics()), 0) // a namespace that is made afterwards inherits nothing
	r.restore(theirs, ours)
	r.holds("a", "ours")
	r.equal(format(readAll(must(r.hub.Namespace("other")), "a")), "theirs")
	r.is(errorOf(r.hub.Restore(t.Context(), bytes.NewReader(ours))), ErrConflict)
}

func TestARestoredHubGivesNoProducerAnIDThatWasGivenAfterTheCut(t *testing.T) {
	r := newRig(t)
	cut := r.backUp("")
	for range 2 {
		given := must(r.NewProducer()).ID
		r.pass(time.Second)
		r.restore(cut)
		r.equal(must(r.NewProducer()).ID > given, true)
	}
}

func TestABackupStopsAtDamageAndNamesIt(t *testing.T) {
	for name, harm := range map[string]func(key, value []byte) store.Entry{
		"missing": func(key, _ []byte) store.Entry { return store.Delete(key) },
		"empty":   func(key, _ []byte) store.Entry { return store.SelfChecked(key, []byte{}) },
		"flipped": func(key, value []byte) store.Entry { value[len(value)-1]++; return store.SelfChecked(key, value) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, plain("a", 1))
			for _, events := range []string{"1", "2 3", "4"} {
				r.send("a", events)
			}
			p := must(r.findPartition("a", 0))
			b := must(p.read(1, 0)).Batches[0]
			r.ok(r.hub.store.Write(harm(p.batchKey(b.LastOffset, b.Arrived), b.Marshal())))

			var out bytes.Buffer
			_, err := r.hub.Backup(t.Context(), "", &out)
			r.is(err, log.ErrCorrupt)
			if _, err := backup.Check(&out); err == nil || !strings.Contains(err.Error(), `topic "a", partition 0, offsets 1 to 2`) {
				t.Errorf("what was written is judged with %v", err)
			}
		})
	}
}

func TestABackupOfANewerStoreIsRefused(t *testing.T) {
	r := newRig(t)
	var out bytes.Buffer
	must(backup.Write(&out, backup.Header{StoreFormat: store.Format + 1}, func(func(backup.Entry) error) error { return nil }))
	_, err := r.hub.Restore(t.Context(), &out)
	r.equal(err != nil && strings.Contains(err.Error(), "use a newer Weir"), true)
}

func TestABackupEndsWhenItsReaderDoes(t *testing.T) {
	r := newRig(t)
	_, err := r.hub.Backup(t.Context(), "", writerFunc(func([]byte) (int, error) { return 0, io.ErrClosedPipe }))
	r.is(err, io.ErrClosedPipe)
}
