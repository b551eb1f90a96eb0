// Package brokers tests the connectors to Kafka, RabbitMQ, SQS, SNS and Kinesis against servers.
package brokers

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// password is that of every server that asks for one. Weir must never show it.
const password = "pw-7f3a91c2"

// hub is a data folder, and the weir process that runs on it.
type hub struct {
	t       *testing.T
	dir     string
	process *harness.Process
}

func startHub(t *testing.T, file string) *hub {
	h := &hub{t: t, dir: t.TempDir()}
	h.start(file)
	return h
}

// start runs the file. With a listener, one that has only sinks keeps running too.
func (h *hub) start(file string) {
	path := filepath.Join(h.dir, "weir.yaml")
	harness.Must(h.t, os.WriteFile(path, []byte("listen: {http: '127.0.0.1:0'}\n"+file), 0o600))
	cmd := harness.Weir(h.t, "run", path, "--data", filepath.Join(h.dir, "data"))
	cmd.Env = append(cmd.Environ(), harness.AWSEnvironment()...)
	process := harness.Launch(h.t, cmd)
	h.process = process
	h.t.Cleanup(func() { h.mustKeepSecrets(process.Log.Whole()) })
	h.until(func() error {
		if !strings.Contains(strings.Join(process.Log.Whole(), ""), "127.0.0.1:") {
			return errors.New("weir does not listen yet")
		}
		return nil
	})
}

func (h *hub) until(check func() error) {
	h.t.Helper()
	harness.Eventually(h.t, func() error {
		h.process.MustBeRunning(h.t)
		return check()
	})
}

func (h *hub) mustKeepSecrets(lines []string) {
	for _, line := range lines {
		if strings.Contains(line, password) || strings.Contains(line, harness.AWSSecret) {
			h.t.Errorf("a password is shown: %s", line)
		}
	}
}

func (h *hub) weir(stdin string, args ...string) []string {
	h.t.Helper()
	cmd := harness.Weir(h.t, append(args, "--data", filepath.Join(h.dir, "data"))...)
	cmd.Stdin = strings.NewReader(stdin)
	return harness.Run(h.t, cmd)
}

type part struct {
	Name, Trouble string
	Lag           int
	Total         struct{ Written, Failed, Skipped int }
}

func (h *hub) parts() map[string]part {
	lines := h.weir("", "status", "--json")
	h.mustKeepSecrets(lines)
	var status struct{ Parts []part }
	harness.Must(h.t, json.Unmarshal([]byte(strings.Join(lines, "\n")), &status))
	parts := map[string]part{}
	for _, p := range status.Parts {
		parts[p.Name] = p
	}
	return parts
}

// await waits until each of the named parts is as wanted.
func (h *hub) await(wanted func(part) bool, names ...string) {
	h.t.Helper()
	h.until(func() error {
		parts := h.parts()
		for _, name := range names {
			if p, ok := parts[name]; !ok || !wanted(p) {
				return fmt.Errorf("%s is %+v", name, p)
			}
		}
		return nil
	})
}

func troubled(cause string) func(part) bool {
	return func(p part) bool { return p.Trouble != "" && strings.Contains(p.Trouble, cause) }
}

func troubleFree(p part) bool { return p.Trouble == "" }
func caughtUp(p part) bool    { return p.Lag == 0 && troubleFree(p) }

// record is an event as weir consume --meta prints it.
type record struct {
	Key, Time string
	Headers   map[string]string
	Body      json.RawMessage
}

// records waits until the topic has at least so many.
func (h *hub) records(topic string, count int) (records []record) {
	h.t.Helper()
	var lines []string
	h.until(func() error {
		if lines = h.weir("", "consume", topic, "--meta"); len(lines) < count {
			return fmt.Errorf("%s has %d of %d events", topic, len(lines), count)
		}
		return nil
	})
	records = make([]record, len(lines))
	for i, line := range lines {
		harness.Must(h.t, json.Unmarshal([]byte(line), &records[i]))
	}
	return records
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.2000s, want %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func awaitPort(t *testing.T, server *harness.Process, address string) {
	t.Helper()
	harness.Eventually(t, func() error {
		server.MustBeRunning(t)
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
