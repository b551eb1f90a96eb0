package cluster

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// process stands for a machine: it has a Weir file and a data folder of its own.
type process struct {
	*harness.Node
	t *testing.T
}

func newProcess(t *testing.T, file string) *process {
	return &process{harness.NewNode(t, "%s", file), t}
}

func startProcesses(t *testing.T, count int, file string) (all []*process) {
	for range count {
		all = append(all, newProcess(t, file).start())
	}
	return all
}

func (p *process) start(flags ...string) *process {
	return p.launch(p.Command(append([]string{"run", "weir.yaml"}, flags...)...))
}

func (p *process) launch(run *exec.Cmd) *process {
	run.Dir, run.Args = p.Folder, append(run.Args, "--keep-running", "--log", "json")
	p.Process = harness.Launch(p.t, run)
	return p
}

// finish runs the file to the end of its sources, and of what its topics hold.
func (p *process) finish(flags ...string) *process {
	p.t.Helper()
	p.Process = harness.Launch(p.t, p.Command(append([]string{"run", "weir.yaml", "--batch", "--log", "json"}, flags...)...))
	mustSucceed(p.t, p.Process)
	return p
}

func mustSucceed(t *testing.T, p *harness.Process) {
	t.Helper()
	if p.Wait(t); !p.Cmd.ProcessState.Success() {
		t.Fatalf("%s: %s", p.Cmd, p.Cmd.ProcessState)
	}
}

func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	mustSucceed(p.t, p.Process)
}

func (p *process) signal(s syscall.Signal) {
	p.t.Helper()
	harness.Must(p.t, p.Cmd.Process.Signal(s))
}

// weir gives the stdout of a command that must succeed.
func (p *process) weir(args ...string) []string {
	p.t.Helper()
	return harness.Run(p.t, p.Command(args...))
}

// refuses checks a command's exit status, and that its messages have this text.
func (p *process) refuses(status int, text string, args ...string) {
	p.t.Helper()
	command := harness.Launch(p.t, p.Command(args...))
	command.Wait(p.t)
	if command.Cmd.ProcessState.ExitCode() != status || !strings.Contains(command.Log.Tail(), text) {
		p.t.Fatalf("%s: %s, where status %d and %q were wanted", command.Cmd, command.Cmd.ProcessState, status, text)
	}
}

// entry is a line of the log.
type entry struct {
	Msg, Part, URL string
	From, Bytes    int64
}

// logged gives the latest run's entries whose message has this text.
func (p *process) logged(text string) (entries []entry) {
	for _, line := range p.Log.Whole() {
		var e entry
		if json.Unmarshal([]byte(line), &e) == nil && strings.Contains(e.Msg, text) {
			entries = append(entries, e)
		}
	}
	return entries
}

// awaitLog waits until there are more such entries than there were, and gives the next.
func (p *process) awaitLog(text string, were int) entry {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		if p.MustBeRunning(p.t); len(p.logged(text)) <= were {
			return fmt.Errorf("%s has not logged %q", p.Cmd, text)
		}
		return nil
	})
	return p.logged(text)[were]
}

const (
	takingOver = "taking over"
	following  = "following the file that was loaded last"
	restored   = "state restored"
)

// request calls the HTTP door, with a policy's name and key if there is a login.
func (p *process) request(method, path, body string, login ...string) (status int, answer string) {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.awaitLog("listening", 0).URL+path, strings.NewReader(body))
	harness.Must(p.t, err)
	if login != nil {
		request.SetBasicAuth(login[0], login[1])
	}
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	harness.Must(p.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Must(p.t, err)
	return response.StatusCode, string(text)
}

func (p *process) expect(status int, method, path, body string, login ...string) string {
	p.t.Helper()
	got, answer := p.request(method, path, body, login...)
	if got != status {
		p.t.Fatalf("%s %s gave %d, not %d: %s", method, path, got, status, answer)
	}
	return answer
}

func (p *process) awaitHealth(status int) {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		if got, answer := p.request("GET", "/healthz", ""); got != status {
			return fmt.Errorf("/healthz gives %d: %s", got, answer)
		}
		return nil
	})
}

// sameRows wants each row as often as in want, in any order.
func sameRows(t *testing.T, what string, got, want []string) {
	t.Helper()
	if extra, missing := difference(got, want); extra != nil || missing != nil {
		t.Errorf("%s: %d of %d rows are missing, as %v, and %d are unexpected, as %v",
			what, len(missing), len(want), missing[:min(len(missing), 3)], len(extra), extra[:min(len(extra), 3)])
	}
}

func difference(got, want []string) (extra, missing []string) {
	surplus := map[string]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range want {
		if surplus[row]--; surplus[row] < 0 {
			missing = append(missing, row)
		}
	}
	for _, row := range got {
		if surplus[row]--; surplus[row] >= 0 {
			extra = append(extra, row)
		}
	}
	return extra, missing
}

type subtest struct {
	name string
	run  func(*testing.T)
}

// together runs a few at once. They mostly wait, so the number of cores, by which t.Parallel goes, is too few.
func together(t *testing.T, subtests ...subtest) {
	const atOnce = 4
	var running sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for _, s := range subtests {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(s.name, s.run)
		})
	}
	running.Wait()
}
