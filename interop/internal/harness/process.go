package harness

import (
	"bytes"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Lines collects output while a test reads it.
type Lines struct {
	mu   sync.Mutex
	text []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

// Whole gives the lines that have ended.
func (l *Lines) Whole() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	ended := l.text[:bytes.LastIndexByte(l.text, '\n')+1]
	return strings.FieldsFunc(string(ended), func(r rune) bool { return r == '\n' })
}

// Tail gives the last of them, for a message.
func (l *Lines) Tail() string {
	all := l.Whole()
	return strings.Join(all[max(0, len(all)-60):], "\n")
}

// Process is a child that ends with its test at the latest.
type Process struct {
	Cmd   *exec.Cmd
	Log   Lines // stderr, and stdout unless the command has its own
	ended chan struct{}
}

// Launch starts cmd. Its log is shown if the test fails.
func Launch(t *testing.T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, ended: make(chan struct{})}
	cmd.Stderr = &p.Log
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Log
	}
	Must(t, cmd.Start())
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() && p.Log.Tail() != "" {
			t.Logf("%s:\n%s", cmd, p.Log.Tail())
		}
	})
	return p
}

// Kill sends SIGKILL, and waits for the end.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have ended
	<-p.ended
}

// Stop sends SIGTERM, and waits for the end.
func (p *Process) Stop(t *testing.T) {
	t.Helper()
	Must(t, p.Cmd.Process.Signal(syscall.SIGTERM))
	p.Wait(t)
}

// Wait returns when the process has ended.
func (p *Process) Wait(t *testing.T) {
	t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		t.Fatalf("%s does not end", p.Cmd)
	}
}

// MustBeRunning ends the test if the process has ended.
func (p *Process) MustBeRunning(t *testing.T) {
	t.Helper()
	select {
	case <-p.ended:
		t.Fatalf("%s has ended: %s", p.Cmd, p.Cmd.ProcessState)
	default:
	}
}

// Run gives the stdout of a command that must succeed.
func Run(t *testing.T, cmd *exec.Cmd) []string {
	t.Helper()
	var stdout Lines
	cmd.Stdout = &stdout
	Launch(t, cmd).Wait(t)
	if !cmd.ProcessState.Success() {
		t.Fatalf("%s: %s\n%s", cmd, cmd.ProcessState, stdout.Tail())
	}
	return stdout.Whole()
}
