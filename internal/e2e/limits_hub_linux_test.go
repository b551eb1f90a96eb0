package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/gateway/amqp"
	"github.com/weir/weir/internal/gateway/kafka"
	"github.com/weir/weir/internal/gateway/rest"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/client"
)

// cappedHub is a capped process with every door.
type cappedHub struct {
	*testing.T
	*client.Client
	doors map[string]string // addresses
	log   string            // the file
}

func startCappedHub(t *testing.T) *cappedHub {
	const file = `{listen: {http: "127.0.0.1:0", kafka: "127.0.0.1:0", amqp: "127.0.0.1:0"}, topics: {in: {}, wide: {partitions: 1024}}}`
	dir := workplace(t, map[string][]byte{"weir.yaml": []byte(file)})
	h, process := &cappedHub{T: t, doors: map[string]string{}, log: filepath.Join(dir, "log")}, capped(t, dir, "run", "weir.yaml")
	stderr, err := os.Create(h.log)
	must(t, err)
	defer stderr.Close()
	process.Stderr = stderr
	must(t, process.Start())
	t.Cleanup(func() {
		if _, _ = process.Process.Kill(), process.Wait(); t.Failed() {
			said, _ := os.ReadFile(h.log)
			t.Logf("the hub said:\n%.3000s", said)
		}
	})
	for _, door := range []string{"http", "kafka", "amqp"} {
		h.doors[door] = h.logs(`(?i)` + door + `\D*(127\.0\.0\.1:\d+)`)[1]
	}
	h.Client = client.New("http://"+h.doors["http"], "", &http.Transport{MaxIdleConnsPerHost: 32})
	return h
}

// logs waits for a pattern in the hub's log.
func (h *cappedHub) logs(pattern string) []string {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		said, err := os.ReadFile(h.log)
		if must(h.T, err); regexp.MustCompile(pattern).Match(said) {
			return regexp.MustCompile(pattern).FindStringSubmatch(string(said))
		}
	}
	h.Fatalf("the hub never logged %q", pattern)
	return nil
}

func (h *cappedHub) kafka() *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(h.doors["kafka"]), kgo.DisableIdempotentWrite(), kgo.RecordDeliveryTimeout(time.Minute))
	must(h.T, err)
	return client
}

func (h *cappedHub) produce(body []byte) error {
	client := h.kafka()
	defer client.Close()
	return client.ProduceSync(h.Context(), &kgo.Record{Topic: "in", Value: body}).FirstErr()
}

func (h *cappedHub) send(body []byte) error {
	conn, err := azure.Dial(h.Context(), "amqp://"+h.doors["amqp"], nil)
	must(h.T, err)
	defer conn.Close()
	session, err := conn.NewSession(h.Context(), nil)
	must(h.T, err)
	sender, err := session.NewSender(h.Context(), "in", nil)
	must(h.T, err)
	return sender.Send(h.Context(), azure.NewMessage(body), nil)
}

// serves has a new client publish at each door.
func (h *cappedHub) serves() {
	h.Helper()
	body, client := []byte("good"), client.New("http://"+h.doors["http"], "", &http.Transport{DisableKeepAlives: true})
	_, err := client.Publish(h.Context(), "in", []event.Event{{Body: body}})
	must(h.T, errors.Join(err, h.produce(body), h.send(body)))
}

func (h *cappedHub) refuses(err error, pattern string) {
	h.Helper()
	if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		h.Errorf("got %v, want a refusal like %s", err, pattern)
	}
}

// post sends all before it reads the answer, as many clients do.
func (h *cappedHub) post(path, encoding string, body []byte) error {
	request, err := http.NewRequestWithContext(h.Context(), http.MethodPost, "http://"+h.doors["http"]+path, bytes.NewReader(body))
	must(h.T, err)
	request.Header.Set("Content-Encoding", encoding)
	conn, err := net.Dial("tcp", h.doors["http"])
	must(h.T, err)
	defer conn.Close()
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return fmt.Errorf("%d %s", response.StatusCode, answer)
}

// swollenRecords packs 2 GB, or for snappy, which gains less, 256 MB.
func swollenRecords(t *testing.T, codec kgo.CompressionCodec) ([]byte, kgo.CompressionCodecType) {
	compressor, err := kgo.DefaultCompressor(codec)
	must(t, err)
	piece, kind := compressor.Compress(new(bytes.Buffer), make([]byte, 4<<20))
	if kind != kgo.CodecSnappy {
		return bytes.Repeat(piece, 512), kind
	}
	block := append(binary.BigEndian.AppendUint32(nil, uint32(len(piece))), piece...)
	return append([]byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"), bytes.Repeat(block, 64)...), kind
}

// producePacked makes the request itself, since the client would hide the hub's words.
func (h *cappedHub) producePacked(records []byte, codec kgo.CompressionCodecType) error {
	const lengthEnd, sumEnd = 12, 21
	batch := (&kmsg.RecordBatch{Magic: 2, Attributes: int16(codec), ProducerID: -1, NumRecords: 1, Records: records}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthEnd-4:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[sumEnd-4:], crc32.Checksum(batch[sumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	client := h.kafka()
	defer client.Close()
	request := kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "in", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
	response, err := request.RequestWith(h.Context(), client.SeedBrokers()[0])
	must(h.T, err)
	answer := response.Topics[0].Partitions[0]
	return fmt.Errorf("%w %s", kerr.ErrorForCode(answer.ErrorCode), *cmp.Or(answer.ErrorMessage, new("")))
}

func TestARequestFarPastALimitIsRefusedAndTheDoorsGoOn(t *testing.T) {
	beginCapped(t)
	const events = "/api/v1/topics/in/events"
	h := startCappedHub(t)
	h.refuses(h.post(events, "gzip", swollen(t, gzipped, 20_000, "", "")), `413 .*64 MB`)
	h.refuses(h.post(events, "", make([]byte, 60<<20)), `413 .*event 1 .*max_size of topic .*in.* is 1048576`)
	h.refuses(h.post(events, "", bytes.Repeat([]byte("1\n"), 30_000_000)), `413 .*100000 events`)
	h.refuses(h.post("/api/v1/topics", "", bytes.Repeat([]byte("["), 60<<20)), `400 .*512`)
	h.refuses(h.send(make([]byte, 60<<20)), `1048576`)
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		h.refuses(h.producePacked(swollenRecords(t, codec)), `MESSAGE_TOO_LARGE.*32 MB once decompressed`)
	}
	h.serves()
}

// exhaust calls try with 0, 1 and so on, many at a time, and gives the first error. It tries twice as many as should fit.
func exhaust(limit int, try func(i int64) error) (refusal error) {
	var (
		next    atomic.Int64
		once    sync.Once
		callers sync.WaitGroup
	)
	for range 32 {
		callers.Go(func() {
			for i := next.Add(1); i <= 2*int64(limit); i = next.Add(1) {
				if err := try(i); err != nil {
					once.Do(func() { refusal = err })
					return
				}
			}
		})
	}
	callers.Wait()
	return refusal
}

func TestTooManyTopicsAndGroupsAreRefusedAndTheDoorsGoOn(t *testing.T) {
	beginCapped(t)
	h := startCappedHub(t)
	join := func(topic string) func(int64) error {
		return func(i int64) error {
			_, err := h.Join(t.Context(), api.Subscription{Topic: topic, Group: fmt.Sprint("g", i)}, api.Join{})
			return err
		}
	}
	h.refuses(exhaust(group.MaxGroups, join("in")), `10000 groups`)
	h.refuses(exhaust(group.MaxAllOffsets/1024, join("wide")), `500000 checkpoints in all.*"g\d+"`)
	h.refuses(exhaust(hub.MaxPartitions/1024, func(i int64) error {
		return h.CreateTopic(t.Context(), api.NewTopic{Name: fmt.Sprint("t", i), Partitions: 1024})
	}), `200000 partitions in all.*"t\d+"`)
	h.serves()
}

func TestSilentAndSlowConnectionsMakeRoomForGoodOnes(t *testing.T) {
	beginCapped(t)
	var files syscall.Rlimit
	if must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); files.Cur < rest.MaxConnections+2000 {
		t.Skipf("a process may open only %d files", files.Cur)
	}
	h := startCappedHub(t)
	for door, c := range map[string]struct {
		limit       int
		start, logs string
	}{
		"http":  {rest.MaxConnections, "POST /in/messages HTTP/1.1\r\nHost: " + strings.Repeat("x", 1000), `HTTP.*too many.*10000`},
		"kafka": {kafka.MaxConnections, "\x00\x00\x10\x00\x00\x00", `Kafka.*4096`},
		"amqp":  {amqp.MaxConnections, "AMQP\x00\x01\x00\x00\x00\x00\xff\xff\x02\x00\x00\x00", `AMQP.*4096`},
	} {
		sockets := make([]net.Conn, c.limit+1000)
		for i := range sockets {
			var err error
			sockets[i], err = net.Dial("tcp", h.doors[door])
			if must(t, err); i%2 == 0 {
				_, _ = io.WriteString(sockets[i], c.start)
			}
		}
		h.serves()
		h.logs(c.logs)
		for _, socket := range sockets {
			_ = socket.(*net.TCPConn).SetLinger(0) // so that its port is free at once
			socket.Close()
		}
	}
}
