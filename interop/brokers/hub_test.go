// Package brokers tests the connectors to Kafka, RabbitMQ, SQS, SNS and Kinesis against servers.
package brokers

import (
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// password is that of every server that asks for one. Weir must never show it.
const password = "pw-7f3a91c2"

// hub is a node whose runs are searched for passwords.
type hub struct {
	*harness.Node
	t *testing.T
}

func newHub(t *testing.T) hub {
	for _, setting := range harness.AWSEnvironment() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	return hub{harness.NewNode(t, ""), t}
}

// start runs the file. With a listener, one that has only sinks keeps running too.
func (h hub) start(file string) hub {
	h.Define("listen: {http: '127.0.0.1:0'}\n%s", file)
	run := h.Start().Process
	h.t.Cleanup(func() { h.mustKeepSecrets(strings.Join(run.Log.Whole(), "\n")) })
	return h
}

func (h hub) mustKeepSecrets(text string) {
	if strings.Contains(text, password) || strings.Contains(text, harness.AWSSecret) {
		h.t.Errorf("a password is shown: %s", text)
	}
}

// await waits until each of the named parts is as wanted.
func (h hub) await(wanted func(harness.Part) bool, names ...string) {
	h.t.Helper()
	for _, name := range names {
		h.mustKeepSecrets(h.Await(name, wanted).Trouble)
	}
}

func troubled(cause string) func(harness.Part) bool {
	return func(p harness.Part) bool { return p.Trouble != "" && strings.Contains(p.Trouble, cause) }
}

func troubleFree(p harness.Part) bool { return p.Trouble == "" }
func caughtUp(p harness.Part) bool    { return p.Lag == 0 && troubleFree(p) }

func (h hub) bodies(topic string) []string {
	h.t.Helper()
	return harness.Run(h.t, h.Command("consume", topic))
}

// awaitEvents gives a topic's events once it has at least so many.
func (h hub) awaitEvents(topic string, count int) (events []harness.Event) {
	h.t.Helper()
	harness.Eventually(h.t, func() error {
		if events = h.Events(topic); len(events) < count {
			return fmt.Errorf("%s has %d of %d events", topic, len(events), count)
		}
		return nil
	})
	return events
}

// awaitBodies waits until a topic has each of these.
func (h hub) awaitBodies(topic string, wanted ...string) {
	h.t.Helper()
	harness.Eventually(h.t, func() error {
		got := h.bodies(topic)
		for _, body := range wanted {
			if !slices.Contains(got, body) {
				return fmt.Errorf("%s lacks %s among %.20q", topic, body, got)
			}
		}
		return nil
	})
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
