package interop

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is for a loaded machine: no test depends on it.
const patience = 2 * time.Minute

// eventually waits until check returns nil.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if t.Failed() || time.Now().After(deadline) {
			t.Fatal("gave up waiting: ", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// need gives the path of a program, or skips the test.
func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	skipIfAbsent(t, err)
	return path
}

// installed gives the path of something that .ci/kafka/install puts in place, or skips the test.
func installed(t *testing.T, name string) string {
	t.Helper()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	path := filepath.Join(cmp.Or(os.Getenv("WEIR_CI_TOOLS"), filepath.Join(cache, "weir-ci")), "kafka", name)
	_, err := os.Stat(path)
	skipIfAbsent(t, err)
	return path
}

func skipIfAbsent(t *testing.T, err error) {
	t.Helper()
	if err == nil {
		return
	}
	stop := t.Skipf
	if os.Getenv("WEIR_NO_SKIP") == "1" {
		stop = t.Fatalf
	}
	stop("%v: run .ci/kafka/install", err)
}

// jvm is a script of .ci/kafka, with Java tuned to start fast.
func jvm(t *testing.T, script string, args ...string) *exec.Cmd {
	t.Helper()
	need(t, "java")
	installed(t, "jars")
	cmd := exec.Command(filepath.Join("..", ".ci", "kafka", script), args...)
	cmd.Env = append(cmd.Environ(), "KAFKA_OPTS=-Xmx400m -XX:+UseSerialGC -XX:TieredStopAtLevel=1")
	return cmd
}

// lines collects output while a test reads it.
type lines struct {
	mu   sync.Mutex
	text []byte
}

func (l *lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

// whole gives the lines that have ended.
func (l *lines) whole() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	ended := l.text[:bytes.LastIndexByte(l.text, '\n')+1]
	return strings.FieldsFunc(string(ended), func(r rune) bool { return r == '\n' })
}

func (l *lines) tail() string {
	all := l.whole()
	return strings.Join(all[max(0, len(all)-60):], "\n")
}

// process is a child that ends with its test at the latest.
type process struct {
	cmd   *exec.Cmd
	log   lines
	ended chan struct{}
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{cmd: cmd, ended: make(chan struct{})}
	if cmd.Stderr = &p.log; cmd.Stdout == nil {
		cmd.Stdout = &p.log
	}
	must(t, cmd.Start())
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() && p.log.tail() != "" {
			t.Logf("%s:\n%s", cmd, p.log.tail())
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
}

func (p *process) stop(t *testing.T) {
	t.Helper()
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.wait(t)
}

func (p *process) wait(t *testing.T) {
	t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		t.Fatalf("%s does not end", p.cmd)
	}
}

func (p *process) mustBeRunning(t *testing.T) {
	t.Helper()
	select {
	case <-p.ended:
		t.Fatalf("%s has ended: %s", p.cmd, p.cmd.ProcessState)
	default:
	}
}

// run gives the stdout of a command that must succeed.
func run(t *testing.T, cmd *exec.Cmd) []string {
	t.Helper()
	var stdout lines
	cmd.Stdout = &stdout
	launch(t, cmd).wait(t)
	if !cmd.ProcessState.Success() {
		t.Fatalf("%s: %s\n%s", cmd, cmd.ProcessState, stdout.tail())
	}
	return stdout.whole()
}
