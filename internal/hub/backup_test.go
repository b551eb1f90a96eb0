package hub_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/hub"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// dump has every key of the hub, but for those that a restore makes anew.
func dump(r *Rig) map[string]string {
	all := map[string]string{}
	r.OK(r.Env().Store.Scan(nil, []byte{1}, func(i store.Item) (bool, error) {
		if kind := i.Key()[0]; kind != layout.KindProducerID && kind != layout.KindGarbage && kind != 0xff {
			all[string(i.Key())] = string(Must(i.Unchecked()))
		}
		return true, nil
	}))
	return all
}

func TestARestoredStoreHasTheSameKeysAndValues(t *testing.T) {
	r := NewRig(t, Plain("a", 2), log.TopicConfig{Name: "table", Partitions: 1, Compact: true})
	r.Send("a", "1 2 3")
	r.Send("table", "k=1 l=1")
	r.Send("table", "k=2 l=")
	r.Sweep()
	r.SaveCheckpoint("pipeline/p", log.Position{Topic: "a", Offset: 1})
	Must(r.Commit(log.Commit{Put: []log.Blob{{ID: log.BlobID{Space: "p"}, Data: make([]byte, 4096)}}}).Wait())
	Must(r.PublishWith("a", Parse("4"), hub.PublishOptions{IdempotencyKey: "once"}))
	r.OK(Must(r.Hub.Namespace("unused")).SetSetting("s", []byte("x")))
	want := dump(r)
	r.Restore(r.BackUp(""))
	r.Equal(dump(r), want)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestWhatHappensDuringABackupIsNotInIt(t *testing.T) {
	r := NewRig(t, Plain("a", 1), log.TopicConfig{Name: "brief", Partitions: 1, Retention: time.Hour}, Plain("doomed", 1))
	r.OK(r.SetSetting("filler", make([]byte, 1<<20))) // so that writing starts before any topic is read
	for _, topic := range []string{"a", "brief", "doomed"} {
		r.Send(topic, "1 2")
	}
	var out bytes.Buffer
	Must(r.Hub.Backup(t.Context(), "", writerFunc(func(p []byte) (int, error) {
		if out.Len() == 0 {
			r.Send("a", "3")
			r.OK(r.DeleteTopic("doomed"))
			r.Pass(2 * time.Hour)
			r.Sweep()
		}
		return out.Write(p)
	})))
	r.Holds("brief", "")
	r.Restore(out.Bytes())
	for _, topic := range []string{"a", "brief", "doomed"} {
		r.Holds(topic, "1 2")
	}
}

func TestNamespacesAreBackedUpApartAndRestoredTogether(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.Send("a", "ours")
	other := Must(r.Hub.Namespace("other"))
	r.OK(other.Declare(Plain("a", 1)))
	Must(other.Publish("a", Parse("theirs")))
	ours, theirs := r.BackUp("test"), r.BackUp("other")
	r.Equal(bytes.Contains(ours, []byte("theirs")) || bytes.Contains(theirs, []byte("ours")), false)

	r.Restore(theirs)
	r.Equal(len(r.Topics()), 0) // a namespace that is made afterwards inherits nothing
	r.Restore(theirs, ours)
	r.Holds("a", "ours")
	r.Equal(Format(ReadAll(Must(r.Hub.Namespace("other")), "a")), "theirs")
	r.Is(ErrorOf(r.Hub.Restore(t.Context(), bytes.NewReader(ours))), hub.ErrConflict)
}

func TestARestoredHubGivesNoProducerAnIDThatWasGivenAfterTheCut(t *testing.T) {
	r := NewRig(t)
	cut := r.BackUp("")
	for range 2 {
		given := Must(r.NewProducer()).ID
		r.Pass(time.Second)
		r.Restore(cut)
		r.Equal(Must(r.NewProducer()).ID > given, true)
	}
}

func TestABackupStopsAtDamageAndNamesIt(t *testing.T) {
	for name, harm := range map[string]func(key, value []byte) store.Entry{
		"missing": func(key, _ []byte) store.Entry { return store.Delete(key) },
		"empty":   func(key, _ []byte) store.Entry { return store.SelfChecked(key, []byte{}) },
		"flipped": func(key, value []byte) store.Entry { value[len(value)-1]++; return store.SelfChecked(key, value) },
	} {
		t.Run(name, func(t *testing.T) {
			r := NewRig(t, Plain("a", 1))
			for _, events := range []string{"1", "2 3", "4"} {
				r.Send("a", events)
			}
			p := Must(r.FindPartition("a", 0))
			b := Must(p.ReadRaw(1, 0)).Batches[0]
			r.OK(r.Env().Store.Write(harm(p.Keys().BatchKey(b.LastOffset, b.Arrived), b.Marshal())))

			var out bytes.Buffer
			_, err := r.Hub.Backup(t.Context(), "", &out)
			r.Is(err, log.ErrCorrupt)
			if _, err := backup.Check(&out); err == nil || !strings.Contains(err.Error(), `topic "a", partition 0, offsets 1 to 2`) {
				t.Errorf("what was written is judged with %v", err)
			}
		})
	}
}

func TestABackupOfANewerStoreIsRefused(t *testing.T) {
	r := NewRig(t)
	var out bytes.Buffer
	Must(backup.Write(&out, backup.Header{StoreFormat: store.Format + 1}, func(func(backup.Entry) error) error { return nil }))
	_, err := r.Hub.Restore(t.Context(), &out)
	r.Equal(err != nil && strings.Contains(err.Error(), "use a newer Weir"), true)
}

func TestABackupEndsWhenItsReaderDoes(t *testing.T) {
	r := NewRig(t)
	_, err := r.Hub.Backup(t.Context(), "", writerFunc(func([]byte) (int, error) { return 0, io.ErrClosedPipe }))
	r.Is(err, io.ErrClosedPipe)
}
