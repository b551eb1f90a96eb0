// Package cluster runs Weir as several processes, on Apache Kafka and on a hub's Kafka door.
package cluster

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/interop/internal/harness"
)

// broker is a node of Apache Kafka, or a hub, through any number of starts.
type broker struct {
	*harness.Process
	addr    string
	command func() *exec.Cmd
}

// newKafka is one that a script of .ci/kafka will start.
func newKafka(t *testing.T, port, script string, args ...string) *broker {
	args = append(args, "log.cleaner.dedupe.buffer.size=8388608")
	return &broker{addr: "127.0.0.1:" + port, command: func() *exec.Cmd { return harness.JVM(t, script, args...) }}
}

// startKafkaBehindProxy gives the broker a second port, so that it still reaches itself when clients cannot.
func startKafkaBehindProxy(t *testing.T) (brokers, *harness.Proxy) {
	own, controller, outer := harness.FreePort(t), harness.FreePort(t), harness.FreePort(t)
	proxy := harness.StartProxy(t, "127.0.0.1:"+outer)
	kafka := newKafka(t, own, "broker", t.TempDir(), own, controller,
		fmt.Sprintf("listeners=PLAINTEXT://127.0.0.1:%s,CONTROLLER://127.0.0.1:%s,OUTER://127.0.0.1:%s", own, controller, outer),
		fmt.Sprintf("advertised.listeners=PLAINTEXT://127.0.0.1:%s,OUTER://%s", own, proxy.Address),
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,OUTER:PLAINTEXT")
	kafka.addr = proxy.Address
	return brokers{kafka}.start(t), proxy
}

// newKafkas gives nodes of one cluster, in the order of their ids, which count from 1.
func newKafkas(t *testing.T, count int) (all brokers) {
	var ports, pairs []string
	for range count {
		port := harness.FreePort(t)
		ports, pairs = append(ports, port), append(pairs, port+":"+harness.FreePort(t))
	}
	for i, port := range ports {
		all = append(all, newKafka(t, port, "member", t.TempDir(), fmt.Sprint(i+1), strings.Join(pairs, ",")))
	}
	return all
}

type brokers []*broker

// start launches those that are not running, and waits until the cluster has them all.
func (all brokers) start(t *testing.T) brokers {
	for _, b := range all {
		if b.Process == nil {
			b.Process = harness.Launch(t, b.command())
		}
	}
	client := all.client(t)
	harness.Eventually(t, func() error {
		for _, b := range all {
			b.MustBeRunning(t)
		}
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client) // kadm would answer from its cache
		if err == nil && len(metadata.Brokers) < len(all) {
			err = fmt.Errorf("the cluster has %d brokers", len(metadata.Brokers))
		}
		return err
	})
	return all
}

func (b *broker) crash() {
	b.Kill()
	b.Process = nil
}

func (all brokers) addrs() (addrs []string) {
	for _, b := range all {
		addrs = append(addrs, b.addr)
	}
	return addrs
}

func (all brokers) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(all.addrs()...), kgo.AlwaysRetryEOF())...)
	harness.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

// site is one test's share of a cluster.
type site struct {
	brokers
	prefix string
}

var sites atomic.Int32

func (all brokers) site() site { return site{all, fmt.Sprintf("site%d-", sites.Add(1))} }

// section is the file's kafka section, with the shortest session that Kafka allows by default.
func (s site) section() string {
	return fmt.Sprintf("kafka: {brokers: ['%s'], prefix: %s, session: 6s}\n", strings.Join(s.addrs(), "', '"), s.prefix)
}

func (s site) flags() []string {
	return []string{"--kafka", strings.Join(s.addrs(), ","), "--kafka-prefix", s.prefix}
}

const metadataPause = 200 * time.Millisecond

// reader follows what is committed to a topic, with a client that owes nothing to Weir.
type reader struct {
	topic  string
	mu     sync.Mutex
	bodies []string
}

func (s site) follow(t *testing.T, topic string) *reader {
	r := &reader{topic: topic}
	client := s.client(t, kgo.ConsumeTopics(s.prefix+topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(metadataPause), kgo.MetadataMaxAge(5*metadataPause))
	go func() {
		for t.Context().Err() == nil {
			client.PollFetches(t.Context()).EachRecord(func(record *kgo.Record) {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.bodies = append(r.bodies, string(record.Value))
			})
		}
	}()
	return r
}

func (r *reader) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.bodies)
}

// await gives all rows, once there are at least so many.
func (r *reader) await(t *testing.T, count int) []string {
	t.Helper()
	harness.Eventually(t, func() error {
		if n := r.count(); n < count {
			return fmt.Errorf("topic %s has %d of %d rows", r.topic, n, count)
		}
		return nil
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

func (r *reader) expect(t *testing.T, want ...string) {
	t.Helper()
	sameRows(t, "topic "+r.topic, r.await(t, len(want)), want)
}
