// Package torture has clients at every door of one hub, which is killed, loses
// its power or runs for long. What it then holds is compared with what the
// clients were told, and with a model of the pipelines.
package torture

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
)

var seed = flag.Uint64("seed", 1, "decides the events, what the clients do, and when the hub dies")

var (
	// Each of these writes the topic of its name.
	pipelines = []string{"enriched", "totals", "seconds", "rollup", "bursts", "paid", "pulse"}
	// followedTopics have their whole history in the ledger.
	followedTopics = append([]string{
		"orders", "payments", "notes", "mirrored", "seconds.late", "rollup.late", "bursts.late", "paid.late", "pulse.late", "patient.failed", "hasty.failed",
	}, pipelines...)
	transactors = []string{"transactor-a", "transactor-b"}
)

// run is a hub and its clients.
type run struct {
	*ledger
	t           *testing.T
	hub         *hub
	tableLoaded chan struct{}
	rush        atomic.Bool  // the clients take no rest between rounds
	flood       atomic.Int64 // bytes of logs to send at once
	answers     atomic.Int64 // batches that a door has acknowledged

	ctx              context.Context
	writers, readers crowd

	counts     map[string]int // under the ledger's lock, as is the next
	lastErrors map[string]error
}

// crowd is clients who leave together.
type crowd struct {
	sync.WaitGroup
	leave   context.Context
	dismiss context.CancelFunc
}

func (c *crowd) sendHome() {
	c.dismiss()
	c.Wait()
}

// newRun takes the flags that repeat the test, beside the seed.
func newRun(t *testing.T, h *hub, flags string) *run {
	r := &run{ledger: newLedger(), t: t, hub: h, tableLoaded: make(chan struct{}), ctx: t.Context(), counts: map[string]int{}, lastErrors: map[string]error{}}
	r.writers.leave, r.writers.dismiss = context.WithCancel(r.ctx)
	r.readers.leave, r.readers.dismiss = context.WithCancel(r.ctx)
	t.Cleanup(func() {
		h.kill()
		r.writers.sendHome()
		r.readers.sendHome()
		t.Logf("what happened:\n%s\nwhat the hub logged:\n%s", listing(r.counts), listing(h.messages()))
		if t.Failed() {
			t.Logf("the clients' last errors:\n%s", listing(r.lastErrors))
			t.Logf("to repeat it, and keep its folder:\n\tgo test -C interop ./torture -v -timeout 0 -artifacts -run '^%s$' -seed %d %s", t.Name(), *seed, flags)
		}
	})
	return r
}

func listing[V any](m map[string]V) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(m)) {
		lines = append(lines, fmt.Sprintf("\t%s: %v", name, m[name]))
	}
	return strings.Join(lines, "\n")
}

func (r *run) count(what string) { r.with(func() { r.counts[what]++ }) }

func (r *run) noteError(client string, err error) { r.with(func() { r.lastErrors[client] = err }) }

func dice(name string) *rand.Rand {
	return rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(name)))))
}

func (r *run) newClient(ctx, leave context.Context, name string) *client {
	return &client{run: r, name: name, random: dice(name), ctx: ctx, leave: leave, http: &http.Client{Transport: &http.Transport{DialContext: r.hub.dial}}}
}

// addWriter adds a client that finishes what it is sending before it leaves.
func (r *run) addWriter(name string, visit func(*client) error) {
	r.writers.Go(func() {
		select {
		case <-r.tableLoaded:
			r.newClient(r.ctx, r.writers.leave, name).keepVisiting(visit)
		case <-r.ctx.Done():
		}
	})
}

func (r *run) addReader(name string, visit func(*client) error) {
	r.readers.Go(func() { r.newClient(r.readers.leave, r.readers.leave, name).keepVisiting(visit) })
}

func (r *run) addClients() {
	r.writers.Go(func() { r.newClient(r.ctx, r.writers.leave, "sites").keepVisiting(writeSites) })
	r.addWriter("prices", writePrices)
	r.addWriter("logs", writeLogs)
	r.addWriter("file", writeNotes)
	r.addWriter("api", writeOverAPI)
	r.addWriter("eventhubs", writeAsToEventHubs)
	r.addWriter("idempotent", writeIdempotently)
	r.addWriter("amqp", writeOverAMQP)
	for _, id := range transactors {
		r.addWriter(id, writeTransactions)
	}
	for _, topic := range followedTopics {
		r.addReader("follower of "+topic, follow(topic))
	}
	for member := range 2 {
		r.addReader(fmt.Sprint("HTTP member ", member), readInHTTPGroup)
		r.addReader(fmt.Sprint("Kafka member ", member), readInKafkaGroup)
	}
	for partition := range int32(3) {
		r.addReader(fmt.Sprint("AMQP reader ", partition), readOverAMQP(partition))
	}
	for queue := range queueTakes {
		r.addReader("HTTP worker of "+queue, workOverHTTP(queue))
		r.addReader("AMQP worker of "+queue, workOverAMQP(queue))
	}
	r.addReader("mirror", mirror)
	r.addReader("retention", watchRetention())
	r.addWriter("flusher", func(c *client) error {
		c.pause(2 * time.Second)
		return c.call(http.MethodPost, "/flush", map[string][]string{"pipelines": {"pulse"}}, nil)
	})
}

// await fails the test without ending it, since the checks that follow say more.
func (r *run) await(check func() error) {
	r.t.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		if waited := time.Since(began); waited > harness.Patience || r.t.Failed() && waited > 2*time.Second {
			r.t.Error("gave up waiting: ", err)
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// finish needs a hub that stays up. It lets all work come to its end, sends the
// clients home, and gives what the hub then holds beside the ledger.
func (r *run) finish() *evidence {
	c := r.newClient(r.ctx, r.ctx, "inspector")
	defer c.http.CloseIdleConnections()
	r.await(c.everythingHasHappened)
	r.writers.sendHome()
	for _, id := range transactors {
		harness.Must(r.t, c.fence(id))
	}
	r.await(c.partsAreDone)
	harness.Must(r.t, c.call(http.MethodPost, "/flush", struct{}{}, nil))
	r.await(c.partsAreDone)
	r.await(c.queuesAreEmpty)
	r.await(func() error { return c.hasFollowed("orders") })
	r.await(c.readersAreDone)
	e := &evidence{ledger: r.ledger, stored: map[string][]record{}}
	for _, topic := range slices.Concat(followedTopics, []string{"sites", "prices"}) {
		var err error
		e.stored[topic], err = c.read(topic, "")
		harness.Must(r.t, err)
	}
	for _, topic := range followedTopics {
		r.await(func() error { return c.hasFollowed(topic) })
	}
	r.readers.sendHome()
	sunk, err := os.ReadFile(r.hub.path("disk/enriched.jsonl"))
	harness.Must(r.t, err)
	e.sunk = strings.Fields(string(sunk))
	for _, batches := range r.batches {
		for _, b := range batches {
			r.counts["events "+string(b.fate)] += len(b.events)
		}
	}
	for _, topic := range followedTopics {
		r.counts["stored in "+topic] = len(r.followed[topic])
	}
	return e
}

// everythingHasHappened keeps a short run on a slow machine from proving nothing.
func (c *client) everythingHasHappened() (err error) {
	for _, topic := range []string{"logs", "prices"} {
		events, err := c.read(topic, "max=1")
		if len(events) == 0 || events[0].Offset == 0 {
			return errors.Join(fmt.Errorf("nothing was removed from %s", topic), err)
		}
	}
	c.with(func() {
		for writer, batches := range c.batches {
			if !slices.ContainsFunc(batches, func(b *batch) bool { return b.fate == acknowledged }) {
				err = fmt.Errorf("nothing of %s was acknowledged", writer)
			}
		}
		for _, topic := range slices.Concat(pipelines, []string{"mirrored", "seconds.late", "paid.late", "hasty.failed"}) {
			if len(c.followed[topic]) == 0 {
				err = fmt.Errorf("nothing has come to %s", topic)
			}
		}
	})
	return err
}

func (c *client) partsAreDone() error {
	var status struct {
		Parts []struct {
			Name, Trouble string
			Lag           int
			Total         struct{ Read, Written, Expired, Failed int }
		}
	}
	if err := c.call(http.MethodGet, "/status", nil, &status); err != nil {
		return err
	}
	notes := 0
	for _, b := range c.batches["file"] {
		notes += len(b.events)
	}
	for _, p := range status.Parts {
		if p.Lag > 0 || p.Trouble != "" || p.Total.Failed > 0 || p.Name == "diary" && p.Total.Written != notes ||
			p.Name == "skimmed" && p.Total.Read+p.Total.Expired != len(c.series["logs"]) {
			return fmt.Errorf("a part stands at %+v, after %d notes and %d logs", p, notes, len(c.series["logs"]))
		}
	}
	return nil
}

func (c *client) queuesAreEmpty() error {
	var queues []struct {
		Name                              string
		Backlog, Waiting, Locked, Delayed int
	}
	err := c.call(http.MethodGet, "/queues", nil, &queues)
	for _, q := range queues {
		if q.Backlog+q.Waiting+q.Locked+q.Delayed > 0 {
			return fmt.Errorf("a queue stands at %+v", q)
		}
	}
	return err
}

func (c *client) hasFollowed(topic string) error {
	stored, err := c.read(topic, "")
	c.with(func() {
		if followed := c.followed[topic]; len(stored) > 0 && (len(followed) == 0 || followed[len(followed)-1] != stored[len(stored)-1]) {
			err = fmt.Errorf("the follower of %s has %d events, and its last is not the hub's", topic, len(followed))
		}
	})
	return err
}

func (c *client) readersAreDone() (err error) {
	c.with(func() {
		got := map[string]int{"mirror": len(c.followed["mirrored"])}
		for _, reader := range readersOfOrders {
			got[reader] = len(c.seen[reader])
		}
		if orders := len(c.followed["orders"]); slices.Min(slices.Collect(maps.Values(got))) < orders {
			err = fmt.Errorf("of %d orders, the readers have %v", orders, got)
		}
	})
	return err
}
