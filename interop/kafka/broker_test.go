package kafka

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/interop/internal/harness"
)

// againstKafka tells a fault of Weir's from a fault of the test's.
var againstKafka = flag.Bool("against-kafka", false, "run the client tests against Apache Kafka")

// broker is Weir or Kafka, as a child process on loopback.
type broker struct {
	addr    string
	admin   *kadm.Client
	command func() *exec.Cmd
	process *harness.Process
}

func startBroker(t *testing.T) *broker {
	if *againstKafka {
		return startKafka(t)
	}
	return startWeir(t)
}

func startWeir(t *testing.T) *broker {
	dir, addr := t.TempDir(), "127.0.0.1:"+harness.FreePort(t)
	file := filepath.Join(dir, "weir.yaml")
	harness.Must(t, os.WriteFile(file, fmt.Appendf(nil, "listen: {kafka: %q}\n", addr), 0o600))
	return start(t, addr, func() *exec.Cmd {
		return harness.Weir(t, "run", file, "--data", filepath.Join(dir, "data"))
	})
}

func startKafka(t *testing.T) *broker {
	dir, port, controller := t.TempDir(), harness.FreePort(t), harness.FreePort(t)
	return start(t, "127.0.0.1:"+port, func() *exec.Cmd { return harness.JVM(t, "broker", dir, port, controller) })
}

func start(t *testing.T, addr string, command func() *exec.Cmd) *broker {
	b := &broker{addr: addr, command: command}
	b.admin = kadm.NewClient(b.franz(t, kgo.AlwaysRetryEOF()))
	b.launch(t)
	return b
}

func (b *broker) launch(t *testing.T) {
	b.process = harness.Launch(t, b.command())
	harness.Eventually(t, func() error {
		b.process.MustBeRunning(t)
		_, err := b.admin.ListGroups(t.Context())
		return err
	})
}

// crash kills the broker with SIGKILL, and starts it again.
func (b *broker) crash(t *testing.T) {
	b.process.MustBeRunning(t)
	b.process.Kill()
	b.launch(t)
}

func (b *broker) franz(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.addr))...)
	harness.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (b *broker) createTopic(t *testing.T, name string, partitions int32) {
	_, err := b.admin.CreateTopic(t.Context(), partitions, 1, nil, name)
	harness.Must(t, err)
}
