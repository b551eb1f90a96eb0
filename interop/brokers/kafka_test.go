package brokers

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/interop/internal/harness"
)

// kafka is an Apache Kafka broker with an open door, and one that asks for a password.
type kafka struct {
	open, guarded string
	arguments     []string
	process       *harness.Process
	admin         *kadm.Client
}

func startKafka(t *testing.T) *kafka {
	port, controller := harness.FreePort(t), harness.FreePort(t)
	k := &kafka{open: "127.0.0.1:" + port, guarded: "127.0.0.1:" + harness.FreePort(t)}
	listeners := fmt.Sprintf("PLAINTEXT://%s,SASL_PLAINTEXT://%s", k.open, k.guarded)
	jaas := "listener.name.sasl_plaintext.%s.sasl.jaas.config=org.apache.kafka.common.security.%s required %s;"
	k.arguments = []string{
		t.TempDir(), port, controller,
		"listeners=" + listeners + ",CONTROLLER://127.0.0.1:" + controller, "advertised.listeners=" + listeners,
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		fmt.Sprintf(jaas, "plain", "plain.PlainLoginModule", fmt.Sprintf("user_weir=%q", password)),
		fmt.Sprintf(jaas, "scram-sha-256", "scram.ScramLoginModule", ""),
		fmt.Sprintf(jaas, "scram-sha-512", "scram.ScramLoginModule", ""),
		// After a kill, the broker waits this long for its old self to be given up.
		"broker.session.timeout.ms=3000", "broker.heartbeat.interval.ms=500",
	}
	k.admin = kadm.NewClient(k.client(t, kgo.AlwaysRetryEOF()))
	k.start(t)
	return k
}

func (k *kafka) start(t *testing.T) {
	k.process = harness.Launch(t, harness.JVM(t, "broker", k.arguments...))
	awaitPort(t, k.process, k.open)
}

// kill holds Weir still until the broker is in the middle of ending no transaction.
// A lone broker that is killed there may never write the transaction's markers.
func (k *kafka) kill(t *testing.T, h hub) {
	harness.Must(t, h.Cmd.Process.Signal(syscall.SIGSTOP))
	calm := 0
	harness.Eventually(t, func() error {
		ending, err := k.admin.ListTransactions(t.Context(), nil, []string{"PrepareCommit", "PrepareAbort", "PrepareEpochFence"})
		if calm++; err != nil || len(ending) > 0 {
			calm = 0
		}
		if calm < 5 { // Weir's last request may still be on its way
			return fmt.Errorf("transactions are ending: %v, %w", ending, err)
		}
		return nil
	})
	k.process.Kill()
	harness.Must(t, h.Cmd.Process.Signal(syscall.SIGCONT))
}

func (k *kafka) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(k.open), kgo.MetadataMinAge(100*time.Millisecond))...)
	harness.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (k *kafka) createTopic(t *testing.T, name string, partitions int32, configs map[string]*string) {
	harness.Eventually(t, func() error {
		_, err := k.admin.CreateTopic(t.Context(), partitions, 1, configs, name)
		return err
	})
}

func (k *kafka) produce(t *testing.T, topic string, partition int32, values ...string) {
	client := k.client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, value := range values {
		harness.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}).FirstErr())
	}
}

// committed reads a topic to which nothing is being written.
func (k *kafka) committed(t *testing.T, topic string) (values []string) {
	ends, err := k.admin.ListEndOffsets(t.Context(), topic)
	harness.Must(t, err)
	left := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			left[end.Partition] = end.Offset - 1
		}
	})
	client := k.client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	for len(left) > 0 {
		fetches := client.PollFetches(t.Context())
		harness.Must(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				values = append(values, string(record.Value))
			}
			if record.Offset >= left[record.Partition] {
				delete(left, record.Partition)
			}
		}
	}
	return values
}

func (k *kafka) login(mechanism, password string) string {
	return fmt.Sprintf("brokers: '%s', sasl: {mechanism: %s, user: weir, password: %s}", k.guarded, mechanism, password)
}

func TestKafka(t *testing.T) {
	k := startKafka(t)
	t.Run("an event that the broker refuses fails alone", func(t *testing.T) { kafkaRefusals(t, k) })
	t.Run("each mechanism logs in and a wrong password is named", func(t *testing.T) { kafkaLogins(t, k) })
	t.Run("the source follows a topic that is trimmed, grown and made anew", func(t *testing.T) { kafkaChanges(t, k) })
	t.Run("guarantees hold through kills and an outage", func(t *testing.T) {
		k.createTopic(t, "plain", 2, nil)
		k.createTopic(t, "once", 4, nil)
		cluster := "kafka: {timeout: 3s, " + k.login("plain", password)
		h := trial(t, 4000, func(h hub) { k.kill(t, h) }, func() { k.start(t) },
			route{"plain", cluster + ", topic: plain}", cluster + ", topics: plain}", inOrder},
			route{"once", cluster + ", topic: once, exactly_once: true, compression: zstd}", cluster + ", topics: once}", exactlyOnce},
		)
		exactlyOnce.check(t, "in Kafka", k.committed(t, "once"), len(h.bodies("out")))
		// The source adds no repeats to those of the sink.
		harness.Eventually(t, func() error {
			if there, here := len(k.committed(t, "plain")), len(h.bodies("plain")); there != here {
				return fmt.Errorf("%d records there, and %d events here", there, here)
			}
			return nil
		})
	})
}

func kafkaRefusals(t *testing.T, k *kafka) {
	file := "topics: {out: {key: k}}\nsinks:\n"
	for _, once := range []bool{false, true} {
		name := fmt.Sprint("strict-", once)
		k.createTopic(t, name, 1, map[string]*string{"cleanup.policy": new("compact"), "max.message.bytes": new("2000")})
		file += fmt.Sprintf("  %s: {from: out, kafka: {brokers: '%s', topic: %[1]s, exactly_once: %[3]t}}\n", name, k.open, once)
	}
	var good []string
	for n := range 60 {
		good = append(good, fmt.Sprintf(`{"k":%d,"pad":"%040d"}`, n, n))
	}
	keyless, large := `{"no":"key"}`, fmt.Sprintf(`{"k":"large","pad":"%03000d"}`, 0)
	all := slices.Concat(good[:7], []string{keyless}, good[7:40], []string{large}, good[40:])

	h := newHub(t).start(file)
	h.Publish("out", all...)
	for _, name := range []string{"strict-false", "strict-true"} {
		h.await(caughtUp, name)
		same(t, name, k.committed(t, name), good)
		same(t, name+".failed", h.bodies(name+".failed"), []string{keyless, large})
	}
}

func kafkaLogins(t *testing.T, k *kafka) {
	k.createTopic(t, "logins", 1, nil)
	k.produce(t, "logins", 0, "1")
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := k.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "weir", Mechanism: mechanism, Iterations: 4096, Password: password}})
		harness.Must(t, err)
		harness.Must(t, altered.Error())
	}
	file := "sources:\n  wrong: {to: in, kafka: {topics: logins, " + k.login("plain", password+"x") + "}}\n" +
		"  absent: {to: in, kafka: {topics: nowhere, " + k.login("plain", password) + "}}\n"
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		file += fmt.Sprintf("  %s: {to: in, kafka: {topics: logins, %s}}\n", mechanism, k.login(mechanism, password))
	}
	h := newHub(t).start(file)
	same(t, "events", len(h.awaitEvents("in", 3)), 3)
	h.await(troubled("SASL_AUTHENTICATION_FAILED"), "wrong")
	h.await(troubled(`"nowhere": UNKNOWN_TOPIC`), "absent")
}

func kafkaChanges(t *testing.T, k *kafka) {
	k.createTopic(t, "changing", 1, nil)
	k.produce(t, "changing", 0, "1")
	file := fmt.Sprintf("sources: {mirror: {to: in, kafka: {brokers: '%s', topics: changing}}}", k.open)
	h := newHub(t).start(file)
	h.awaitEvents("in", 1)

	h.Stop(t)
	k.produce(t, "changing", 0, "2", "3")
	var before kadm.Offsets
	before.AddOffset("changing", 0, 2, -1)
	_, err := k.admin.DeleteRecords(t.Context(), before)
	harness.Must(t, err)
	h.start(file)
	h.awaitEvents("in", 2)
	same(t, "skipped", h.Await("mirror", troubleFree).Total.Skipped, 1)

	_, err = k.admin.CreatePartitions(t.Context(), 1, "changing")
	harness.Must(t, err)
	harness.Eventually(t, func() error {
		topics, err := k.admin.ListTopics(t.Context(), "changing")
		if err == nil && len(topics["changing"].Partitions) < 2 {
			err = fmt.Errorf("the topic has not grown: %v", topics)
		}
		return err
	})
	k.produce(t, "changing", 1, "4")
	h.awaitEvents("in", 3)

	_, err = k.admin.DeleteTopic(t.Context(), "changing")
	harness.Must(t, err)
	k.createTopic(t, "changing", 1, nil)
	k.produce(t, "changing", 0, "5", "6", "7", "8")
	h.awaitEvents("in", 7)
	same(t, "events", h.bodies("in"), []string{"1", "3", "4", "5", "6", "7", "8"})
}
