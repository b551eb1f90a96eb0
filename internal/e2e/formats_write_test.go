package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/hub/txn"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/store"
)

var writeFormat = flag.Bool("formats.write", false, "write the kept store of the present format anew")

// keptReadings gives those from first up to end. Two in each hundred are late or broken.
func keptReadings(first, end int) (text []byte) {
	start := time.Date(2024, 3, 4, 5, 0, 0, 0, time.UTC)
	for n := first; n < end; n++ {
		random := rand.New(rand.NewPCG(uint64(n), 1))
		at := start.Add(time.Duration(15*n-random.IntN(25)) * time.Second)
		switch n % 100 {
		case 40:
			at = at.Add(-time.Hour)
		case 41:
			text = append(text, "not JSON\n"...)
		}
		text = fmt.Appendf(text, `{"n":%d,"at":%q,"meter":"m%d","site":%d,"value":%.1f}`+"\n",
			n, at.Format(time.RFC3339), random.IntN(4), random.IntN(3), random.Float64()*100)
	}
	return text
}

// keeper makes the store that is to be kept, with a real process and real clients.
type keeper struct {
	*testing.T
	dir     string
	clients clients
	backup  []byte
}

func keepPresentFormat(t *testing.T) {
	kept := keptFormatOf(store.Format)
	definition := kept.read(t, "weir.yaml")
	k := &keeper{T: t, dir: workplace(t, map[string][]byte{"weir.yaml": definition, "readings.jsonl": nil})}
	k.runToAFlush()
	k.serveUntilKilled()

	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	for _, name := range []string{"weir.yaml", "weir-data/control", "weir-data/store/reserve"} {
		must(t, os.RemoveAll(filepath.Join(k.dir, name)))
	}
	must(t, packer.AddFS(os.DirFS(k.dir)))
	must(t, packer.Close())
	known, err := json.MarshalIndent(k.clients, "", "  ")
	must(t, err)
	for name, data := range map[string][]byte{
		"folder.zip": archive.Bytes(), "backup.weir": k.backup, "clients.json": append(known, '\n'), "more.jsonl": keptReadings(215, 330),
	} {
		must(t, os.WriteFile(kept.path(name), data, 0o644))
	}

	dir := kept.unpack(t, false)
	visitAt(t, dir, k.clients.Killed, func(h keptHub) { h.clientsGoOn(k.clients) })
	kept.finish(t, dir)
	// A replay starts from no state, so the rows to expect do not rest on this Weir having read its own rightly.
	for _, part := range (&keeper{T: t, dir: dir}).status().Parts {
		if part.Role == status.Pipeline {
			succeed(t, dir, "replay", "weir.yaml", part.Name, "--diff")
		}
	}
	must(t, os.RemoveAll(kept.path("out")))
	must(t, os.CopyFS(kept.path("out"), os.DirFS(filepath.Join(dir, "out"))))
}

// runToAFlush leaves a flush in every journal, and tables in Badger's tree.
func (k *keeper) runToAFlush() {
	succeed(k.T, k.dir, "run", "weir.yaml")
	k.publish("sites", `{"site":0,"name":"Aarhus"}`, `{"site":1,"name":"Bergen"}`)
	appendFile(k.T, filepath.Join(k.dir, "readings.jsonl"), keptReadings(0, 50))
	succeed(k.T, k.dir, "run", "weir.yaml")
	k.publish("sites", `{"site":1,"name":"Bremen"}`, `{"site":2,"name":"Cork"}`)
	appendFile(k.T, filepath.Join(k.dir, "readings.jsonl"), keptReadings(50, 215))
}

// serveUntilKilled leaves the rest in Badger's logs, to be recovered.
func (k *keeper) serveUntilKilled() {
	appendFile(k.T, filepath.Join(k.dir, "weir.yaml"), []byte(`listen: {kafka: "127.0.0.1:0"}`+"\n"))
	process, address := startHub(k.T, k.dir)
	k.publish("prices", `{"item":"tea","price":1}`, `{"item":"milk","price":3}`)
	k.publish("prices", strings.Fields(keptPrices)...)
	k.publish("sparse", `{"meter":"m0","at":"2024-03-04T05:00:00Z"}`, `{"meter":"m0","at":"2024-03-04T05:02:00Z"}`)
	k.publish("pings", "{}")
	k.work()
	await(k.T, "compaction", func() bool { return succeed(k.T, k.dir, "consume", "prices") == keptPrices })
	for _, topic := range []string{"quiet", "passing"} { // only silence closes their first windows
		await(k.T, topic, func() bool { return succeed(k.T, k.dir, "consume", topic) != "" })
	}
	await(k.T, "all parts to catch up", func() bool {
		return !slices.ContainsFunc(k.status().Parts, func(p status.Part) bool { return p.Lag > 0 })
	})
	k.pay(address)
	k.backup = []byte(succeed(k.T, k.dir, "backup", "-"))
	must(k.T, process.Process.Kill())
	_ = process.Wait()
	k.clients.Killed = time.Now().UTC()
}

func (k *keeper) ask(ask func(api.Namespace) error) {
	k.Helper()
	options := node.Options{Dir: filepath.Join(k.dir, "weir-data"), Logger: slog.New(slog.DiscardHandler)}
	conn, err := node.Connect(k.Context(), options, "", false)
	must(k.T, err)
	must(k.T, conn.Do(k.Context(), ask))
	must(k.T, conn.Close())
}

func (k *keeper) publish(topic string, bodies ...string) {
	k.Helper()
	path := filepath.Join(k.TempDir(), "events.jsonl")
	appendFile(k.T, path, []byte(strings.Join(bodies, "\n")))
	succeed(k.T, k.dir, "publish", topic, path)
}

func (k *keeper) status() (s api.Status) {
	k.Helper()
	must(k.T, json.Unmarshal([]byte(succeed(k.T, k.dir, "status", "--json")), &s))
	return s
}

// work leaves each job as its name says, and a group at their end.
func (k *keeper) work() {
	k.ask(func(a api.Namespace) error {
		_, err := a.PublishWith(k.Context(), "jobs", keptJobs(), api.PublishOptions{IdempotencyKey: keptIdempotencyKey})
		must(k.T, err)
		take := func() string {
			deliveries, err := a.Receive(k.Context(), "work", 1, time.Minute)
			must(k.T, err)
			return deliveries[0].Receipt
		}
		for _, step := range []struct {
			verb  api.Verb
			delay time.Duration
		}{{api.Ack, 0}, {api.Nack, 24 * time.Hour}, {api.Nack, 0}, {api.Nack, 0}} {
			_, err := a.Settle(k.Context(), "work", step.verb, api.Settle{Receipts: []string{take()}, Delay: api.Duration(step.delay)})
			must(k.T, err)
		}
		k.clients.Lock = take()
		return nil
	})
	succeed(k.T, k.dir, "consume", "jobs", "--group", "billing")
}

// pay leaves each transaction as its record says, and a Kafka group's offset.
func (k *keeper) pay(address string) {
	for _, fate := range []string{"committed", "aborted", "open"} {
		id := "earlier " + keptTransaction
		if fate == "open" {
			id = keptTransaction
		}
		client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.TransactionalID(id), kgo.TransactionTimeout(txn.MaxTimeout))
		must(k.T, err)
		k.Cleanup(client.Close)
		must(k.T, client.BeginTransaction())
		must(k.T, client.ProduceSync(k.Context(), &kgo.Record{Topic: "payments", Value: []byte(fate)}).FirstErr())
		if fate != "open" {
			must(k.T, client.EndTransaction(k.Context(), kgo.TransactionEndTry(fate == "committed")))
			continue
		}
		k.clients.Transaction.ID, k.clients.Transaction.Epoch, err = client.ProducerID(k.Context())
		must(k.T, err)
		seen := kadm.OffsetsList{{Topic: "payments", At: 1, Metadata: "seen"}}
		must(k.T, kadm.NewClient(client).CommitAllOffsets(k.Context(), "audit", seen.Offsets()))
	}
}
