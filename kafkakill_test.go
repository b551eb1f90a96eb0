package weir_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const transactingHub = `
listen: {kafka: "127.0.0.1:0", advertise: "hub.invalid:1"}
topics:
  orders: {partitions: 3}
pipelines:
  copy: {from: orders, to: copies}
sinks:
  keep: {from: copies, file: copies.jsonl}
`

// transactingProcess is a real process that a client finds again after each kill.
type transactingProcess struct {
	*testing.T
	dir     string
	process *exec.Cmd
	address atomic.Pointer[string]
}

func (p *transactingProcess) start() {
	var address string
	p.process, address = startHub(p.T, p.dir)
	p.address.Store(&address)
}

// kill first takes the address away, as another program may get the port.
func (p *transactingProcess) kill() {
	p.address.Store(nil)
	_, _ = p.process.Process.Kill(), p.process.Wait()
}

// dial stands in for a proxy at the advertised address.
func (p *transactingProcess) dial(ctx context.Context, network, advertised string) (net.Conn, error) {
	if advertised != "hub.invalid:1" {
		p.Errorf("the client was sent to %s", advertised)
	}
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if address := p.address.Load(); address != nil {
			return new(net.Dialer).DialContext(ctx, network, *address)
		}
	}
	return nil, ctx.Err()
}

// transact aborts every third transaction, and gives the bodies of the others.
func (p *transactingProcess) transact(ctx context.Context, id int, ended *atomic.Int64, enough *atomic.Bool) (committed []string, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers("hub.invalid:1"), kgo.Dialer(p.dial), kgo.TransactionalID(fmt.Sprint(id)),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond), kgo.RequestRetries(1000),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for n := 0; !enough.Load() && err == nil; n++ {
		var records []*kgo.Record
		commit := n%3 != 0
		for partition := range int32(3) {
			body := fmt.Sprintf(`{"id":%d,"n":%d,"partition":%d}`, id, n, partition)
			if records = append(records, &kgo.Record{Topic: "orders", Partition: partition, Value: []byte(body)}); commit {
				committed = append(committed, body)
			}
		}
		if err = client.BeginTransaction(); err == nil {
			err = client.ProduceSync(ctx, records...).FirstErr()
		}
		if err == nil {
			err = client.EndTransaction(ctx, kgo.TransactionEndTry(commit))
		}
		ended.Add(1)
	}
	return committed, err
}

func TestKilledTransactionsReachPipelinesWhollyOrNotAtAll(t *testing.T) {
	t.Parallel()
	p := &transactingProcess{T: t, dir: workplace(t, map[string][]byte{"weir.yaml": []byte(transactingHub)})}
	p.start()
	defer p.kill()
	var (
		producers sync.WaitGroup
		ended     atomic.Int64
		enough    atomic.Bool
		committed [3][]string
	)
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer func() { stop(); producers.Wait() }()
	await := func(what string, holds func() bool) {
		for ; !holds(); time.Sleep(time.Millisecond) {
			if ctx.Err() != nil {
				t.Fatalf("still waiting for %s", what)
			}
		}
	}
	for id := range committed {
		producers.Go(func() {
			var err error
			if committed[id], err = p.transact(ctx, id, &ended, &enough); err != nil {
				t.Error(err)
				stop()
			}
		})
	}
	random := rand.New(rand.NewPCG(*killSeed, 0))
	for range 3 * *killRounds {
		goal := ended.Load() + 10 + random.Int64N(30)
		await("transactions", func() bool { return ended.Load() > goal })
		p.kill()
		p.start()
	}
	enough.Store(true)
	producers.Wait()

	want := slices.Sorted(slices.Values(slices.Concat(committed[:]...)))
	var sunk []byte
	await("the sink", func() bool {
		sunk, _ = os.ReadFile(filepath.Join(p.dir, "copies.jsonl"))
		return strings.Count(string(sunk), "\n") >= len(want)
	})
	if got := slices.Sorted(slices.Values(strings.Fields(string(sunk)))); !slices.Equal(got, want) {
		t.Errorf("the sink has %d events, which are not the %d that were committed", len(got), len(want))
	}
	for _, args := range [][]string{{"consume", "orders"}, {"replay", "weir.yaml", "copy"}} {
		if succeed(t, p.dir, args...) != string(sunk) {
			t.Errorf("weir %s differs from the live run", args[0])
		}
	}
}
