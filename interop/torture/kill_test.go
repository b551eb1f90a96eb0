package torture

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
)

var kills = flag.Int("kills", kindsOfLife, "how often the hub is killed")

const (
	kindsOfLife = 10
	// firstSweep is how long a process runs before it applies retention and compaction.
	firstSweep = 2 * time.Second
	// reclaimAt is how many bytes must expire before a busy hub gives space back.
	reclaimAt = 64 << 20
)

func TestKillsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	r := newRun(t, newHub(t, "forever"), fmt.Sprint("-kills ", *kills))
	e := r.torture(*kills, func() {})
	if *kills <= 100 && !t.Failed() { // beyond, it takes long and shows no more
		t.Run("the checks notice tampering", func(t *testing.T) { tamperWith(t, e) })
	}
}

// liveOnce starts a process, and returns at the moment to kill it.
func (r *run) liveOnce(kind int, random *rand.Rand) (moment string) {
	h, life := r.hub, upTo(random, time.Second)
	fileChanges, delay := random.IntN(7), upTo(random, 40*time.Millisecond)
	h.start([]string{"1MB", "256MB"}[random.IntN(2)])
	if kind < 2 {
		h.awaitFileChanges(fileChanges/2, h.ready)
		time.Sleep(delay / 2)
		return "in start-up and recovery"
	}
	h.awaitReady()
	ready, goal := time.Now(), r.answers.Load()+int64(25*life.Seconds())
	time.Sleep(life)
	r.await(func() error { // on a slow machine, too, a life gets work done
		if r.answers.Load() < goal {
			return errors.New("the writers get no answers")
		}
		return nil
	})
	switch kind {
	case 2:
		h.reload()
		time.Sleep(firstSweep - time.Since(ready) + 5*delay)
		return "around a sweep"
	case 3:
		r.flood.Store(reclaimAt)
		patience, cancel := context.WithTimeout(r.ctx, 20*time.Second)
		defer cancel()
		if h.awaitFileChanges(1+fileChanges, patience.Done()) <= fileChanges {
			return "after a flood"
		}
		return "while files are rotated or collected"
	}
	r.rush.Store(true) // so that the kill meets commits under way
	time.Sleep(20 * time.Millisecond)
	defer time.Sleep(delay)
	switch kind {
	case 4:
		h.reload()
		return "in a reload"
	case 5:
		h.beginToStop()
		return "in a clean stop"
	}
	return "at work"
}

// torture kills one process after another, and judges what is left.
func (r *run) torture(kills int, afterKill func()) *evidence {
	random, h := dice("fate"), r.hub
	r.addClients()
	var kinds []int // each comes once before any comes again
	for n := 1; n <= kills && !r.t.Failed(); n, kinds = n+1, kinds[1:] {
		if len(kinds) == 0 {
			kinds = random.Perm(kindsOfLife)
		}
		r.count("kills " + r.liveOnce(kinds[0], random))
		h.kill()
		r.rush.Store(false)
		afterKill()
		if n%100 == 0 {
			r.t.Log(n, "kills")
		}
	}
	h.start("256MB")
	h.awaitReady()
	_, err := os.Stat(h.path(badgerFolder)) // or else no kill was aimed
	harness.Must(r.t, err)
	e := r.finish()
	for _, err := range []error{e.check(), e.checkStored()} {
		if err != nil {
			r.t.Error(err)
		}
	}
	for _, pipeline := range pipelines {
		if err := differ("the replay of "+pipeline, harness.Run(r.t, h.command("replay", "weir.yaml", pipeline)), bodies(e.stored[pipeline])); err != nil {
			r.t.Error(err)
		}
	}
	harness.Run(r.t, h.command("verify"))
	return e
}

// tamperWith does to sound evidence what a faulty hub would, one thing at a time.
func tamperWith(t *testing.T, e *evidence) {
	mustNotice := func(what string, check func() error) {
		if check() == nil {
			t.Errorf("%s goes unnoticed", what)
		}
	}
	checks := e.models()
	checks["orders"], checks["notes"], checks["mirrored"], checks["seconds.late"] = e.checkBatches, e.checkBatches, e.checkMirror, checks["seconds"]
	for topic, check := range checks {
		sound := e.followed[topic]
		// Of the orders, one that is in doubt may well be missing.
		at := slices.IndexFunc(sound, func(r record) bool { return topic != "orders" || r.Key == "api/0" })
		e.followed[topic] = slices.Delete(slices.Clone(sound), at, at+1)
		mustNotice("a loss in "+topic, check)
		e.followed[topic] = slices.Insert(slices.Clone(sound), at, sound[at])
		mustNotice("a double in "+topic, check)
		e.followed[topic] = sound
	}

	slices.Reverse(e.followed["orders"])
	mustNotice("disorder", e.checkBatches)
	mustNotice("disorder in a queue", func() error { return e.checkQueue("patient", true) })
	mustNotice("a change to what was visible", e.checkStored)
	slices.Reverse(e.followed["orders"])

	sent := e.batches[transactors[0]]
	sent[slices.IndexFunc(sent, func(b *batch) bool { return b.fate == acknowledged })].fate = aborted
	mustNotice("an aborted event in a topic", e.checkBatches)
	e.seen["audit"][position{Offset: -1}] = "{}"
	mustNotice("an aborted event at a reader", e.checkReaders)
	e.stored["prices"] = e.stored["prices"][:len(e.stored["prices"])-1]
	mustNotice("the loss of a key's newest event", func() error { return e.checkCompacted("prices") })
	for _, work := range e.queues["hasty"] {
		work.attempts = append(work.attempts, 3)
	}
	mustNotice("a delivery after an ack", func() error { return e.checkQueue("hasty", false) })
}
