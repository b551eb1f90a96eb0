package weir_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/admin"
)

const killedHub = `
listen: {http: "127.0.0.1:0"}
topics:
  orders: {partitions: 4}
queues:
  work: {from: orders, lock: 500ms, attempts: 1000, fifo: true}
`

// order is an event: the nth of a publisher, who is also its key.
type order struct{ publisher, n int }

func orderOf(e *event.Event) (o order) {
	_, _ = fmt.Sscan(string(e.Body), &o.publisher, &o.n)
	return o
}

// mortalHub is a real process, and what its clients have been told.
type mortalHub struct {
	*testing.T
	dir     string
	process *exec.Cmd
	client  atomic.Pointer[admin.Client]

	mu           sync.Mutex
	published    map[int]int // how many of each publisher's are acknowledged
	read         map[order]bool
	checkpointed admin.Cursor
	worked       map[int]int // how many of each publisher's the workers have been given
	acked        map[order]time.Time
}

// startHub runs the weir.yaml in dir, and gives the first address that it listens on.
func startHub(t *testing.T, dir string) (process *exec.Cmd, address string) {
	process = exec.CommandContext(t.Context(), "weir", "run", "weir.yaml")
	process.Dir = dir
	stderr, err := process.StderrPipe()
	must(t, err)
	must(t, process.Start())
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(stderr, &said)); address == ""; {
		if !lines.Scan() {
			t.Fatalf("the hub did not start:\n%s", &said)
		}
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	return process, address
}

func (h *mortalHub) start() {
	var address string
	h.process, address = startHub(h.T, h.dir)
	h.client.Store(admin.NewClient("http://"+address, "", &http.Transport{MaxIdleConnsPerHost: 32}))
}

// kill first takes the address away, as another program may get the port.
func (h *mortalHub) kill() {
	h.client.Store(nil)
	_, _ = h.process.Process.Kill(), h.process.Wait()
}

// repeat calls step with whichever process is there, until it is done.
func (h *mortalHub) repeat(ctx context.Context, step func(*admin.Client) (done bool, err error)) {
	for ctx.Err() == nil {
		if client := h.client.Load(); client != nil {
			if done, err := step(client); done {
				return
			} else if err == nil {
				continue
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (h *mortalHub) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

// publish sends batches of three, each until it is acknowledged.
func (h *mortalHub) publish(ctx context.Context, publisher int, enough *atomic.Bool) {
	sent := 0
	h.repeat(ctx, func(client *admin.Client) (bool, error) {
		events := make([]event.Event, 3)
		for i := range events {
			events[i] = event.Event{Partition: admin.AnyPartition, Key: fmt.Append(nil, publisher), Body: fmt.Append(nil, publisher, sent+i)}
		}
		if _, err := client.PublishWith(ctx, "orders", events, admin.PublishOptions{IdempotencyKey: fmt.Sprint(publisher, sent)}); err != nil {
			return false, err
		}
		sent += len(events)
		h.locked(func() { h.published[publisher] = sent })
		time.Sleep(10 * time.Millisecond) // so that the workers keep up
		return enough.Load(), nil
	})
}

func (h *mortalHub) beMember(ctx context.Context) {
	in, member := admin.Subscription{Topic: "orders", Group: "billing"}, ""
	h.repeat(ctx, func(client *admin.Client) (_ bool, err error) {
		floor := admin.Cursor{}
		h.locked(func() { maps.Copy(floor, h.checkpointed) })
		var owns admin.Assignment
		if member == "" {
			owns, err = client.Join(ctx, in, admin.Join{Session: admin.Duration(2 * time.Second)})
		} else {
			owns, err = client.Heartbeat(ctx, in, member)
		}
		if member = owns.Member; err != nil || len(owns.Offsets) == 0 {
			return false, cmp.Or(err, io.EOF)
		}
		for partition, offset := range owns.Offsets {
			if offset < floor[partition] {
				h.Errorf("the checkpoint of partition %d went back from %d to %d", partition, floor[partition], offset)
			}
		}
		next := maps.Clone(owns.Offsets)
		request := admin.Consume{Topic: "orders", From: next.String(), Partitions: slices.Collect(maps.Keys(next))}
		err = client.Consume(ctx, request, each(func(e *event.Event) {
			next[e.Partition] = e.Offset + 1
			h.locked(func() { h.read[orderOf(e)] = true })
		}))
		if err == nil {
			err = client.Checkpoint(ctx, in, admin.Checkpoint{Member: member, Generation: owns.Generation, Offsets: next})
		}
		if err == nil {
			h.locked(func() {
				for partition, offset := range next {
					h.checkpointed[partition] = max(h.checkpointed[partition], offset)
				}
			})
		}
		return false, cmp.Or(err, io.EOF) // which makes for a pause
	})
}

func each(take func(*event.Event)) admin.Consumer {
	return admin.Consumer{Started: func(admin.Cursor, uint64) {}, Notice: func(string) {}, Events: func(events []event.Event) error {
		for i := range events {
			take(&events[i])
		}
		return nil
	}}
}

func (h *mortalHub) work(ctx context.Context) {
	h.repeat(ctx, func(client *admin.Client) (bool, error) {
		asked := time.Now()
		deliveries, err := client.Receive(ctx, "work", 4, time.Second)
		if err != nil || len(deliveries) == 0 {
			return false, err
		}
		var receipts []string
		h.locked(func() {
			for _, d := range deliveries {
				o := orderOf(&d.Event)
				if at, acked := h.acked[o]; o.n > h.worked[o.publisher] || acked && at.Before(asked) {
					h.Errorf("the queue gave %v after %d of that key; acknowledged before: %t", o, h.worked[o.publisher], acked)
				}
				h.worked[o.publisher] = max(h.worked[o.publisher], o.n+1)
				receipts = append(receipts, d.Receipt)
			}
		})
		settled, err := client.Settle(ctx, "work", admin.Ack, admin.Settle{Receipts: receipts})
		h.locked(func() {
			for _, d := range deliveries {
				if err == nil && !slices.Contains(settled.Lost, d.Receipt) {
					h.acked[orderOf(&d.Event)] = time.Now()
				}
			}
		})
		return false, err
	})
}

func (h *mortalHub) await(what string, holds func() bool) {
	for deadline, done := time.Now().Add(time.Minute), false; !done; time.Sleep(5 * time.Millisecond) {
		if h.locked(func() { done = holds() }); time.Now().After(deadline) {
			h.Fatalf("still waiting for %s: published %v, read %d, worked %v", what, h.published, len(h.read), h.worked)
		}
	}
}

func (h *mortalHub) total() (total int) {
	for _, n := range h.published {
		total += n
	}
	return total
}

func TestAKilledHubKeepsAllThatItAcknowledged(t *testing.T) {
	t.Parallel()
	h := &mortalHub{
		T: t, dir: workplace(t, map[string][]byte{"weir.yaml": []byte(killedHub)}),
		published: map[int]int{}, read: map[order]bool{}, checkpointed: admin.Cursor{}, worked: map[int]int{}, acked: map[order]time.Time{},
	}
	h.start()
	defer h.kill()
	var publishers, readers sync.WaitGroup
	var enough atomic.Bool
	ctx, stop := context.WithCancel(t.Context())
	defer func() { stop(); publishers.Wait(); readers.Wait() }()
	for publisher := range 8 {
		publishers.Go(func() { h.publish(ctx, publisher, &enough) })
	}
	for range 3 {
		readers.Go(func() { h.beMember(ctx) })
		readers.Go(func() { h.work(ctx) })
	}
	random := rand.New(rand.NewPCG(*killSeed, 0))
	for range 3 * *killRounds {
		var events, acks int
		h.locked(func() { events, acks = h.total()+random.IntN(200), len(h.acked)+random.IntN(20) })
		h.await("progress", func() bool { return h.total() > events && len(h.acked) > acks })
		h.kill()
		h.start()
	}
	enough.Store(true)
	publishers.Wait()
	h.await("the readers", func() bool { return len(h.read) == h.total() && maps.Equal(h.worked, h.published) })

	stored := map[int]int{}
	must(t, h.client.Load().Consume(ctx, admin.Consume{Topic: "orders"}, each(func(e *event.Event) {
		if o := orderOf(e); o.n != stored[o.publisher] {
			t.Fatalf("%v is stored after %d of that key", o, stored[o.publisher])
		}
		stored[orderOf(e).publisher]++
	})))
	if !maps.Equal(stored, h.published) {
		t.Errorf("stored %v, but acknowledged %v", stored, h.published)
	}
}
