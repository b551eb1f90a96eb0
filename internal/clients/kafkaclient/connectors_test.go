package kafkaclient_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message/messagetest"
	"github.com/weir/weir/internal/log/memlog"
	"github.com/weir/weir/internal/rig"
	kafkasink "github.com/weir/weir/sinks/kafka"
	kafkasource "github.com/weir/weir/sources/kafka"
)

var parts = []flow.Part{kafkasource.Source(), kafkasink.Sink()}

// far is another hub, with its Kafka door open.
type far struct {
	*weir.Hub
	t       *testing.T
	address string
}

func startFar(t *testing.T, topics string) far { return startWith(t, "", "topics: "+topics) }

func startWith(t *testing.T, listen, rest string) far {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	messagetest.Must(t, err)
	listener.Close()
	file := fmt.Appendf(nil, "listen: {kafka: '%s', %s}\n%s", listener.Addr(), listen, rest)
	hub, err := weir.Start(t.Context(), file, weir.Options{Data: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	messagetest.Must(t, err)
	t.Cleanup(func() { hub.Close() })
	return far{hub, t, listener.Addr().String()}
}

// events gives all that is committed in a topic.
func (f far) events(topic string) (events []event.Event) {
	messagetest.Must(f.t, f.Publish(f.t.Context(), topic, event.Event{Body: []byte("end")}))
	for e, err := range f.Subscribe(f.t.Context(), topic, "earliest") {
		if messagetest.Must(f.t, err); string(e.Body) == "end" {
			break
		}
		events = append(events, e)
	}
	return events
}

func (f far) mirror(topics, settings string) *rig.Rig {
	return messagetest.Start(f.t, parts, fmt.Sprintf("topics: %s\nsources: {mirror: {to: in, kafka: {brokers: '%s', %s}}}", topics, f.address, settings), 0)
}

func (f far) sink(topic, settings string, seed uint64) *rig.Rig {
	return messagetest.Start(f.t, parts, fmt.Sprintf("topics: {out: %s}\nsinks: {mirror: {from: out, kafka: {brokers: '%s', %s}}}", topic, f.address, settings), seed)
}

func TestKeysHeadersTimesAndTombstonesGoThereAndBack(t *testing.T) {
	f := startFar(t, "{there: }")
	at := event.TimeOf(time.Date(2020, 1, 2, 3, 4, 5, 6e6, time.UTC))
	sent := []event.Event{
		{Key: []byte("\xff"), Body: []byte("\x00 not JSON"), Time: at, HasTime: true, Headers: []event.Header{{Name: "b", Value: []byte("1")}, {Name: "a", Value: []byte("2")}}},
		{Key: []byte("gone"), Time: at, HasTime: true},
	}
	messagetest.Publish(t, f.sink("{}", "topic: there, compression: lz4", 0), "out", sent...)
	for i, e := range messagetest.Await(t, f.mirror("{}", "topics: there"), "in", 2) {
		if want := sent[i]; string(e.Key) != string(want.Key) || string(e.Body) != string(want.Body) || e.Time != at || fmt.Sprint(e.Headers) != fmt.Sprint(want.Headers) {
			t.Errorf("got %+v, want %+v", e, want)
		}
	}
}

func TestTheSinkPicksPartitionsByKeyOrKeepsThem(t *testing.T) {
	f := startFar(t, "{key: {partitions: 4}, same: {partitions: 4}}")
	// Java's client puts the key "abc" in the last of four partitions.
	for rule, want := range map[string]map[string]int32{"key": {"keyed": 3, "bare": 2}, "same": {"keyed": 1, "bare": 2}} {
		r := f.sink("{partitions: 8}", fmt.Sprintf("topic: %s, partition: %[1]s", rule), 0)
		messagetest.Publish(t, r, "out", event.Event{Partition: 1, Key: []byte("abc"), Body: []byte("keyed")}, event.Event{Partition: 6, Body: []byte("bare")})
		r.Settle(false)
		got := map[string]int32{}
		for _, e := range f.events(rule) {
			got[string(e.Body)] = e.Partition
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("partition: %s gave %v, want %v", rule, got, want)
		}
	}
}

// The rig's log fences the sink off now and then, just as a crash loses its position.
func TestUnderFaultsEachEventIsDeliveredOrFailedExactlyOnce(t *testing.T) {
	for seed := uint64(1); seed <= 2; seed++ {
		f := startFar(t, "{there: {max_size: 500}}")
		r := f.sink("{partitions: 2}", "topic: there, exactly_once: true, max_size: 2KB", seed)
		messagetest.Shake(r, seed)
		var good, bad []string
		for round := range 8 {
			var bodies []string
			for i := range 4 {
				body := fmt.Sprint(100 + 4*round + i)
				if padding := []int{600, 3000, 0, 0, 0}[(4*round+i)%5]; padding > 0 {
					body += strings.Repeat(" ", padding)
					bad = append(bad, body)
				} else {
					good = append(good, body)
				}
				bodies = append(bodies, body)
			}
			r.Publish(rig.Events("out", bodies...)...)
			r.Settle(false)
		}
		messagetest.Same(t, "delivered", slices.Sorted(slices.Values(messagetest.Bodies(f.events("there")))), good)
		messagetest.Same(t, "failed", slices.Sorted(slices.Values(r.Rows("mirror.failed"))), bad)
	}
}

func TestARedrivenEventIsNotTakenForARepeat(t *testing.T) {
	f := startFar(t, "{there: }")
	large := strings.Repeat("x", 1500)
	r := f.sink("{}", "topic: there, exactly_once: true, max_size: 1KB", 0)
	r.Publish(rig.Events("out", large, "small")...)
	r.Settle(false)
	r.Plan = r.Compile(fmt.Sprintf("topics: {out: }\nsinks: {mirror: {from: out, kafka: {brokers: '%s', topic: there, exactly_once: true}}}", f.address))
	r.Restart()
	_, err := r.Redrive(t.Context(), "mirror")
	messagetest.Must(t, err)
	r.Settle(false)
	messagetest.Same(t, "delivered", messagetest.Bodies(f.events("there")), []string{"small", large})
}

func TestUnderFaultsTheSourceReadsEachCommittedRecordOnce(t *testing.T) {
	f := startFar(t, "{there: }")
	r := f.mirror("{in: {max_size: 100}}", "topics: there")
	messagetest.Shake(r, 1)
	client, err := kgo.NewClient(kgo.SeedBrokers(f.address), kgo.TransactionalID("t"), kgo.DefaultProduceTopic("there"))
	messagetest.Must(t, err)
	defer client.Close()
	var want []string
	for n := range 80 {
		messagetest.Must(t, client.BeginTransaction())
		messagetest.Must(t, client.ProduceSync(t.Context(), kgo.StringRecord(strings.Repeat("x", 101)), kgo.StringRecord(fmt.Sprint(n))).FirstErr())
		messagetest.Must(t, client.EndTransaction(t.Context(), n%4 != 0))
		if n%4 != 0 {
			want = append(want, fmt.Sprint(n))
		}
	}
	r.Log.SetFaults(memlog.Faults{})
	r.Restart()
	messagetest.Await(t, r, "in", len(want))
	messagetest.Same(t, "events", r.Rows("in"), want)
	messagetest.Same(t, "skipped", messagetest.Part(t, r, "mirror").Total.Skipped, int64(len(want)))
}

func TestStartLatestPassesOverOldRecordsOnlyOnce(t *testing.T) {
	f := startFar(t, "{there: }")
	publish := func(body string) {
		messagetest.Must(t, f.Publish(t.Context(), "there", event.Event{Body: []byte(body)}))
	}
	publish("old")
	r := f.mirror("{}", "topics: there, start: latest")
	messagetest.AwaitCursor(t, r, "mirror")
	messagetest.Must(t, r.Stop())
	publish("while stopped")
	r.Restart()
	messagetest.Same(t, "events", messagetest.Bodies(messagetest.Await(t, r, "in", 1)), []string{"while stopped"})
}

func TestALoginAsForEventHubsWorksOverTLSAndItsFailuresAreNamed(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	messagetest.Must(t, err)
	dir := t.TempDir()
	for name, block := range map[string]*pem.Block{"cert": {Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}, "key": {Type: "PRIVATE KEY", Bytes: key}} {
		messagetest.Must(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	const secret = "a-key-that-is-long-enough"
	f := startWith(t, fmt.Sprintf("tls: {cert: %s/cert, key: %[1]s/key}", dir), "topics: {there: }\naccess: {all: {key: "+secret+", rights: [send, listen]}}")
	login := func(tls, key string) string {
		return fmt.Sprintf("tls: {%s}, sasl: {user: $ConnectionString, password: 'Endpoint=sb://localhost/;SharedAccessKeyName=all;SharedAccessKey=%s'}", tls, key)
	}
	trusting := fmt.Sprintf("ca: %s/cert, cert: %[1]s/cert, key: %[1]s/key", dir)
	f.sink("{}", "topic: there, "+login(trusting, secret), 0).Publish(rig.Events("out", "1")...)
	messagetest.Await(t, f.mirror("{}", "topics: there, "+login(trusting, secret)), "in", 1)
	for cause, settings := range map[string]string{
		"unknown authority":          login("", secret),
		"holds no certificate":       login("ca: "+dir+"/key", secret),
		"SASL_AUTHENTICATION_FAILED": login(trusting, "another"),
	} {
		messagetest.AwaitTrouble(t, f.mirror("{}", "topics: there, "+settings), "mirror", cause)
	}
}

func TestAClusterThatSaysNothingIsNamed(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	messagetest.Must(t, err)
	defer silent.Close()
	r := far{t: t, address: silent.Addr().String()}.sink("{}", "topic: there, timeout: 1s", 0)
	messagetest.AwaitTrouble(t, r, "mirror", "did not answer within 1s")
	_ = r.Stop() // its error is that of the attempt under way
}

func TestMistakesInTheSettingsAreNamed(t *testing.T) {
	messagetest.Mistakes(t, parts, map[string]string{
		"kafka: {brokers: kafka, topic: a}":                                `"kafka" is not a host and a port`,
		"kafka: {brokers: 'a:1,b:2', topic: a}":                            "write them as a list",
		"kafka: {brokers: 'sasl://u:hush@a:1', topic: a}":                  "not a URL",
		"kafka: {brokers: 'a:1', topic: 'a b'}":                            "cannot be a Kafka topic",
		"kafka: {brokers: 'a:1', topic: a, tls: {cert: c.pem}}":            "go together",
		"kafka: {brokers: 'a:1', topic: a, sasl: {user: u, password: ''}}": "not empty",
	})
}
