package e2e

import (
	"archive/zip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/hub/txn"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// keptFormat is a folder that holds a store which an earlier Weir wrote. docs/internals/testing.md lists its files.
type keptFormat string

func keptFormatOf(number int) keptFormat {
	return keptFormat(filepath.Join("testdata", "formats", strconv.Itoa(number)))
}

func (k keptFormat) path(name string) string { return filepath.Join(string(k), name) }

func (k keptFormat) read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(k.path(name))
	must(t, err)
	return data
}

// clients is what the hub's clients knew when it was killed.
type clients struct {
	Killed      time.Time
	Transaction log.Producer // whose transaction is open
	Lock        string       // the receipt for a job that is being worked on
}

const (
	keptTransaction    = "till"
	keptIdempotencyKey = "first jobs"
)

func keptJobs() (jobs []event.Event) {
	for _, name := range strings.Fields("done delayed failed locked waiting") {
		jobs = append(jobs, event.Event{Partition: hub.AnyPartition, Body: []byte(name)})
	}
	return jobs
}

func TestStoresOfEveryFormatAreOpenedAndContinued(t *testing.T) {
	if *writeFormat {
		keepPresentFormat(t)
	}
	const day = 24 * time.Hour
	for number := 1; number <= store.Format; number++ {
		kept := keptFormatOf(number)
		var before clients
		must(t, json.Unmarshal(kept.read(t, "clients.json"), &before))
		for i, c := range []struct {
			name     string
			restored bool
			after    time.Duration
			check    func(keptHub, clients)
			paid     string
		}{
			{"the folder", false, time.Second, keptHub.clientsGoOn, "committed open"},
			{"its backup", true, time.Second, keptHub.clientsGoOn, "committed open"},
			{"when all has timed out", false, 40 * day, keptHub.clientsHaveLapsed, "committed"},
			// So long an absence counts as a jump of the clock, and ages nothing.
			{"ten years later", false, 3650 * day, keptHub.clientsGoOn, "committed open"},
		} {
			if testing.Short() && i > 0 {
				break
			}
			t.Run(fmt.Sprint("format ", number, ", ", c.name), func(t *testing.T) {
				t.Parallel()
				dir := kept.unpack(t, c.restored)
				succeed(t, dir, "verify")
				visitAt(t, dir, before.Killed.Add(c.after), func(h keptHub) { c.check(h, before) })
				kept.finish(t, dir)
				compareOutputs(t, dir, string(kept))
				expect(t, "paid", strings.Fields(succeed(t, dir, "consume", "paid")), strings.Fields(c.paid))
				expect(t, "prices", succeed(t, dir, "consume", "prices"), keptPrices)
				for _, pipeline := range []string{"tumbling", "looked-up", "quiet", "passing"} { // which need the old events and journals
					succeed(t, dir, "replay", "weir.yaml", pipeline, "--diff")
				}
			})
		}
	}
}

const keptPrices = `{"item":"tea","price":2}` + "\n" + `{"item":"milk","price":4}` + "\n"

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// unpack gives a copy of the folder that the earlier Weir ran in.
func (k keptFormat) unpack(t *testing.T, restored bool) string {
	t.Helper()
	dir := workplace(t, map[string][]byte{"weir.yaml": k.read(t, "weir.yaml"), "backup.weir": k.read(t, "backup.weir")})
	archive, err := zip.OpenReader(k.path("folder.zip"))
	must(t, err)
	defer archive.Close()
	if restored {
		archive.File = slices.DeleteFunc(archive.File, func(f *zip.File) bool { return strings.HasPrefix(f.Name, "weir-data") })
		succeed(t, dir, "restore", "backup.weir")
	}
	must(t, os.CopyFS(dir, archive))
	return dir
}

// finish runs the rest of the input, and flushes.
func (k keptFormat) finish(t *testing.T, dir string) {
	t.Helper()
	appendFile(t, filepath.Join(dir, "readings.jsonl"), k.read(t, "more.jsonl"))
	succeed(t, dir, "run", "weir.yaml")
}

func appendFile(t *testing.T, path string, text []byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	must(t, err)
	defer file.Close()
	_, err = file.Write(text)
	must(t, err)
}

// keptHub is the store, opened with a clock that stands still. Locks, receipts and transactions can be tested in no other way.
type keptHub struct {
	*testing.T
	hub       *hub.Hub
	namespace *hub.Namespace
	work      *queue.Queue
}

func visitAt(t *testing.T, dir string, now time.Time, visit func(keptHub)) {
	t.Helper()
	h, err := broker.Open(filepath.Join(dir, "weir-data", "store"), hub.Options{Now: func() time.Time { return now }, SweepEvery: -1})
	must(t, err)
	defer func() { must(t, h.Close()) }()
	n, err := h.Namespace("default")
	must(t, err)
	must(t, broker.Of(n).Queues.Configure([]queue.Config{{Name: "work", From: "jobs", Lock: time.Hour, Attempts: 2}}))
	work, err := broker.Of(n).Queues.Get("work")
	must(t, err)
	var offsets []string
	for _, group := range []string{"billing", "audit"} {
		for _, o := range broker.Of(n).Groups.KafkaOffsets(group) {
			offsets = append(offsets, fmt.Sprintf("%s %s %d %q", group, o.Topic, o.Offset, o.Text))
		}
	}
	expect(t, "the groups' offsets", offsets, []string{`billing jobs 5 ""`, `audit payments 1 "seen"`})
	visit(keptHub{t, h, n, work})
}

// receive gives the jobs that are ready, each with its attempt.
func (h keptHub) receive() (jobs []string) {
	deliveries, err := h.work.Receive(h.Context(), 10, 0)
	must(h.T, err)
	for _, d := range deliveries {
		jobs = append(jobs, fmt.Sprintf("%s:%d", d.Body, d.Attempt))
	}
	return jobs
}

func (h keptHub) clientsGoOn(before clients) {
	queue := h.work.Status()
	expect(h.T, "the jobs that are locked, delayed, done and failed", []int64{queue.Locked, queue.Delayed, queue.Acked, queue.Failed}, "[1 1 1 1]")
	lost, err := h.work.Ack([]string{before.Lock})
	must(h.T, err)
	expect(h.T, "the locks that are lost", lost, "[]")
	expect(h.T, "the jobs that are ready", h.receive(), "[waiting:1]")

	again, err := h.namespace.PublishWith("jobs", keptJobs(), hub.PublishOptions{IdempotencyKey: keptIdempotencyKey})
	must(h.T, err)
	expect(h.T, "a repeated publish is known", again.Duplicate, true)

	h.repeatFirstBatch(before.Transaction)
	must(h.T, h.commit(before.Transaction))
}

func (h keptHub) clientsHaveLapsed(before clients) {
	must(h.T, h.hub.Sweep())
	expect(h.T, "the jobs that are ready", h.receive(), "[delayed:2 locked:2 waiting:1]")
	if h.commit(before.Transaction) == nil {
		h.Error("a transaction that had timed out was committed")
	}
}

func (h keptHub) commit(producer log.Producer) error {
	may := func(string, int32) bool { return true }
	return broker.Of(h.namespace).Transactions.End(txn.Client{Name: keptTransaction, Producer: producer, MaySend: may, MayRead: may}, true)
}

// repeatFirstBatch does as a producer whose answer got lost. The hub must not store it again.
func (h keptHub) repeatFirstBatch(producer log.Producer) {
	const transactional, lengthEnd, sumAt, sumEnd = 1 << 4, 12, 17, 21
	record := kmsg.Record{Value: []byte("open")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := (&kmsg.RecordBatch{
		Magic: 2, Attributes: transactional, ProducerID: producer.ID, ProducerEpoch: producer.Epoch, NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthEnd-4:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[sumAt:], crc32.Checksum(batch[sumEnd:], crc32.MakeTable(crc32.Castagnoli)))

	topic, err := h.namespace.Topic("payments")
	must(h.T, err)
	produced, err := log.Produce(batch, 0, log.ProduceRules{TopicConfig: topic.TopicConfig, Measure: func(int) {}})
	must(h.T, err)
	_, err = broker.Of(h.namespace).Transactions.Produce([]log.Produced{produced})[0].Wait()
	must(h.T, err)
}
