package interop

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	weirPath     = flag.String("weir", "", "the binary to test; without it, one is built")
	againstKafka = flag.Bool("against-kafka", false, "run the client tests against Apache Kafka")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *weirPath == "" {
		*weirPath = filepath.Join("..", "bin", "weir")
		if out, err := exec.Command("go", "build", "-C", "..", "-o", "bin/weir", "./cmd/weir").CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "building weir: %v\n%s", err, out)
			os.Exit(1)
		}
	}
	m.Run()
}

// broker is Weir or Kafka, as a child process on loopback.
type broker struct {
	addr    string
	admin   *kadm.Client
	command func() *exec.Cmd
	process *process
}

func startBroker(t *testing.T) *broker {
	if *againstKafka {
		return startKafka(t)
	}
	return startWeir(t)
}

func startWeir(t *testing.T) *broker {
	dir, addr := t.TempDir(), "127.0.0.1:"+freePort(t)
	file := filepath.Join(dir, "weir.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "listen: {kafka: %q}\n", addr), 0o600))
	return start(t, addr, func() *exec.Cmd {
		return exec.Command(*weirPath, "run", file, "--data", filepath.Join(dir, "data"))
	})
}

func startKafka(t *testing.T) *broker {
	dir, port, controller := t.TempDir(), freePort(t), freePort(t)
	return start(t, "127.0.0.1:"+port, func() *exec.Cmd { return jvm(t, "broker", dir, port, controller) })
}

func start(t *testing.T, addr string, command func() *exec.Cmd) *broker {
	b := &broker{addr: addr, command: command}
	b.admin = kadm.NewClient(b.franz(t, kgo.AlwaysRetryEOF()))
	b.launch(t)
	return b
}

func (b *broker) launch(t *testing.T) {
	b.process = launch(t, b.command())
	eventually(t, func() error {
		b.process.mustBeRunning(t)
		_, err := b.admin.ListGroups(t.Context())
		return err
	})
}

// crash kills the broker with SIGKILL, and starts it again.
func (b *broker) crash(t *testing.T) {
	b.process.mustBeRunning(t)
	b.process.kill()
	b.launch(t)
}

func (b *broker) franz(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.addr))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (b *broker) createTopic(t *testing.T, name string, partitions int32) {
	_, err := b.admin.CreateTopic(t.Context(), partitions, 1, nil, name)
	must(t, err)
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
