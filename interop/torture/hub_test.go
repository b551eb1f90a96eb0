package torture

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
)

// Clients know the doors by these names, as each process has ports of its own.
const (
	httpDoor  = "http.invalid:1"
	kafkaDoor = "kafka.invalid:1"
	amqpDoor  = "amqp.invalid:1"
)

const badgerFolder = "disk/data/store/badger"

var doorsByMessage = map[string]string{"listening": httpDoor, "listening for Kafka clients": kafkaDoor, "listening for AMQP clients": amqpDoor}

// hub is one data folder, and the processes that have it one after another.
// All that they write is under folder/disk.
type hub struct {
	t            *testing.T
	folder, kept string
	edition      int

	process       *exec.Cmd
	ready, silent chan struct{} // closed when its doors are open, and when its log has ended

	mu        sync.Mutex
	addresses map[string]string // nil while no process is to be reached
	said      map[string]int
}

// newHub takes the retention of the topics that the checks read.
func newHub(t *testing.T, kept string) *hub {
	h := &hub{t: t, folder: t.ArtifactDir(), kept: kept, said: map[string]int{}}
	harness.Must(t, os.Mkdir(h.path("disk"), 0o755))
	h.define()
	return h
}

func (h *hub) path(name string) string { return filepath.Join(h.folder, name) }

// define writes another edition of the file, which means the same.
func (h *hub) define() {
	text, err := os.ReadFile("testdata/weir.yaml")
	harness.Must(h.t, err)
	h.edition++
	filled := strings.NewReplacer("$KEPT", h.kept, "$EDITION", fmt.Sprint(h.edition)).Replace(string(text))
	harness.Must(h.t, os.WriteFile(h.path("weir.new"), []byte(filled), 0o644))
	harness.Must(h.t, os.Rename(h.path("weir.new"), h.path("weir.yaml")))
}

func (h *hub) command(args ...string) *exec.Cmd {
	cmd := harness.Weir(h.t, append(args, "--data", "disk/data")...)
	cmd.Dir = h.folder
	return cmd
}

func (h *hub) start(memory string) {
	h.process = h.command("run", "weir.yaml", "--log", "json", "--memory", memory)
	stderr, err := h.process.StderrPipe()
	harness.Must(h.t, err)
	harness.Must(h.t, h.process.Start())
	h.ready, h.silent = make(chan struct{}), make(chan struct{})
	h.mu.Lock()
	defer h.mu.Unlock()
	h.addresses = map[string]string{}
	go h.readLog(stderr)
}

// readLog learns the addresses. Nothing that the test does is a cause for an error there.
func (h *hub) readLog(stderr io.Reader) {
	defer close(h.silent)
	var prose []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		var entry struct{ Level, Msg, URL, Address string }
		if json.Unmarshal(lines.Bytes(), &entry) != nil {
			prose = append(prose, lines.Text())
			continue
		}
		if entry.Level == "ERROR" {
			h.t.Errorf("the hub logged %s", lines.Text())
		}
		h.mu.Lock()
		if door := doorsByMessage[entry.Msg]; door == "" {
			h.said[entry.Msg]++
		} else if h.addresses != nil {
			h.addresses[door] = cmp.Or(entry.Address, strings.TrimPrefix(entry.URL, "http://"))
			if len(h.addresses) == len(doorsByMessage) {
				close(h.ready)
			}
		}
		h.mu.Unlock()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.addresses != nil {
		h.t.Errorf("the hub ended by itself:\n%s", strings.Join(prose, "\n"))
		h.addresses = nil
	}
}

func (h *hub) awaitReady() {
	select {
	case <-h.ready:
	case <-h.silent:
		h.t.FailNow()
	case <-time.After(harness.Patience):
		h.t.Fatal("the hub does not start")
	}
}

// awaitFileChanges waits until Badger has made or removed files so many times, or else for stop.
func (h *hub) awaitFileChanges(wanted int, stop <-chan struct{}) (changes int) {
	modified := func() (at time.Time) {
		if folder, err := os.Stat(h.path(badgerFolder)); err == nil {
			at = folder.ModTime()
		}
		return at
	}
	for last := modified(); changes < wanted; {
		select {
		case <-stop:
			return changes
		case <-h.silent:
			return changes
		case <-time.After(200 * time.Microsecond):
		}
		if now := modified(); !now.Equal(last) {
			last, changes = now, changes+1
		}
	}
	return changes
}

func (h *hub) reload() {
	h.define()
	harness.Must(h.t, h.process.Process.Signal(syscall.SIGHUP))
}

// withdraw comes before the process ends, as another program may then get its ports.
func (h *hub) withdraw() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.addresses = nil
}

func (h *hub) beginToStop() {
	h.withdraw()
	harness.Must(h.t, h.process.Process.Signal(syscall.SIGTERM))
}

func (h *hub) kill() {
	if h.process == nil || h.process.ProcessState != nil {
		return
	}
	h.withdraw()
	_ = h.process.Process.Kill() // it may have stopped
	<-h.silent
	if err := h.process.Wait(); h.process.ProcessState.ExitCode() > 0 {
		h.t.Errorf("the hub failed as it stopped: %v", err)
	}
}

// messages counts the lines of all the processes' logs.
func (h *hub) messages() map[string]int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.said)
}

// dial waits for a process to open the door.
func (h *hub) dial(ctx context.Context, network, door string) (net.Conn, error) {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		h.mu.Lock()
		address := h.addresses[door]
		h.mu.Unlock()
		if address != "" {
			return new(net.Dialer).DialContext(ctx, network, address)
		}
	}
	return nil, ctx.Err()
}
