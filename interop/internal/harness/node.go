package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Node is a Weir file and its data folder, through any number of runs.
type Node struct {
	*Process // the latest run
	Folder   string
	t        *testing.T
}

// NewNode writes a Weir file in a folder of its own.
func NewNode(t *testing.T, format string, args ...any) *Node {
	t.Helper()
	n := &Node{Folder: t.TempDir(), t: t}
	n.Define(format, args...)
	return n
}

// Define replaces the file, for the next run.
func (n *Node) Define(format string, args ...any) {
	n.t.Helper()
	Must(n.t, os.WriteFile(filepath.Join(n.Folder, "weir.yaml"), fmt.Appendf(nil, format, args...), 0o644))
}

// Command is a weir command in the node's folder.
func (n *Node) Command(args ...string) *exec.Cmd {
	n.t.Helper()
	cmd := Weir(n.t, args...)
	cmd.Dir = n.Folder
	return cmd
}

// Start runs the file, and returns once other commands will reach that run.
func (n *Node) Start() *Node {
	n.t.Helper()
	n.Process = Launch(n.t, n.Command("run", "weir.yaml"))
	Eventually(n.t, func() error {
		if len(n.Log.Whole()) == 0 {
			n.MustBeRunning(n.t)
			return fmt.Errorf("%s has not started", n.Cmd)
		}
		return nil
	})
	return n
}

// Publish adds events to a topic.
func (n *Node) Publish(topic string, bodies ...string) {
	n.t.Helper()
	cmd := n.Command("publish", topic)
	cmd.Stdin = strings.NewReader(strings.Join(bodies, "\n") + "\n")
	Run(n.t, cmd)
}

// Event is a line of weir consume --meta.
type Event struct {
	Key     string
	Time    time.Time
	Headers map[string]string
	Body    json.RawMessage
}

// Events reads a topic to its present end.
func (n *Node) Events(topic string) []Event {
	n.t.Helper()
	lines := Run(n.t, n.Command("consume", topic, "--meta"))
	events := make([]Event, len(lines))
	for i, line := range lines {
		Must(n.t, json.Unmarshal([]byte(line), &events[i]))
	}
	return events
}

// Part is what weir status says of a source, pipeline or sink.
type Part struct {
	Name, Trouble string
	Lag           int
	Total         struct{ Read, Written, Failed, Skipped int }
}

// Await waits until a part's status is as wanted.
func (n *Node) Await(name string, wanted func(Part) bool) (found Part) {
	n.t.Helper()
	Eventually(n.t, func() error {
		var status struct{ Parts []Part }
		Must(n.t, json.Unmarshal([]byte(strings.Join(Run(n.t, n.Command("status", "--json")), "\n")), &status))
		for _, part := range status.Parts {
			if part.Name == name {
				found = part
			}
		}
		if found.Name == "" || !wanted(found) {
			return fmt.Errorf("the status of %s is %+v", name, found)
		}
		return nil
	})
	return found
}

// AwaitWritten waits until a part has written at least so many events, and is in no trouble.
func (n *Node) AwaitWritten(name string, count int) Part {
	n.t.Helper()
	return n.Await(name, func(p Part) bool { return p.Total.Written >= count && p.Trouble == "" })
}

// AwaitTrouble waits until a part is in trouble, with this text in the cause.
func (n *Node) AwaitTrouble(name, text string) Part {
	n.t.Helper()
	return n.Await(name, func(p Part) bool { return p.Trouble != "" && strings.Contains(p.Trouble, text) })
}
