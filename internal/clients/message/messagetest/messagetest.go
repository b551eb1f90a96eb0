// Package messagetest runs the connectors to other brokers on a [rig.Rig].
package messagetest

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/memlog"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/pipelines"
)

// Start runs a file.
func Start(t *testing.T, parts []flow.Part, file string, seed uint64) *rig.Rig {
	t.Helper()
	r := rig.New(t, parts, file, seed)
	Must(t, r.Start(nil))
	return r
}

// Shake has many of the connectors' commits fail from now on, as if Weir had crashed just before or after.
func Shake(r *rig.Rig, seed uint64) {
	r.Log.SetFaults(memlog.Faults{Seed: seed, FenceOneIn: 3, LoseAckOneIn: 5})
}

// Publish stores events as they are, each in the partition that it names.
func Publish(t *testing.T, r *rig.Rig, topic string, events ...event.Event) {
	t.Helper()
	draft := log.NewDraft("")
	for i := range events {
		draft.Topic(topic).Add(events[i].Partition, &events[i])
	}
	_, err := r.Log.Commit(log.Commit{Events: draft.Seal()}).Wait()
	Must(t, err)
}

// Until waits for a condition.
func Until(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !met(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for ", what)
		}
	}
}

// Await gives a topic's events once it has at least so many.
func Await(t *testing.T, r *rig.Rig, topic string, count int) []event.Event {
	t.Helper()
	Until(t, fmt.Sprint(count, " events in ", topic), func() bool { return len(r.Events(topic)) >= count })
	return r.Events(topic)
}

// AwaitCursor waits until a source has stored where it starts.
func AwaitCursor(t *testing.T, r *rig.Rig, source string) {
	t.Helper()
	Until(t, "a cursor", func() bool {
		checkpoint, err := r.Log.Checkpoint("source/" + source)
		return err == nil && !checkpoint.IsZero()
	})
}

// AwaitTrouble waits until a part shows this cause, or none if it is empty.
func AwaitTrouble(t *testing.T, r *rig.Rig, name, cause string) {
	t.Helper()
	Until(t, fmt.Sprintf("the trouble %q", cause), func() bool {
		trouble := Part(t, r, name).Trouble
		return strings.Contains(trouble, cause) && (trouble == "") == (cause == "")
	})
}

// Part gives the status of a source or sink.
func Part(t *testing.T, r *rig.Rig, name string) status.Part {
	t.Helper()
	parts, err := r.Status()
	Must(t, err)
	for _, part := range parts {
		if part.Name == name {
			return part
		}
	}
	t.Fatalf("there is no part %q", name)
	return status.Part{}
}

// Bodies gives the events' bodies.
func Bodies(events []event.Event) (bodies []string) {
	for _, e := range events {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

// Mistakes takes the settings of sinks, and what the check must say of each. It must never say "hush".
func Mistakes(t *testing.T, parts []flow.Part, messages map[string]string) {
	t.Helper()
	for settings, want := range messages {
		file := "topics: {out: }\nsinks: {s: {from: out, " + settings + "}}"
		_, findings := pipelines.Load("weir.yaml", []byte(file), pipelines.Options{Parts: parts})
		if got := fmt.Sprint(findings); !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %s, want %q", settings, got, want)
		}
	}
}

// Same fails the test unless got and want are equal.
func Same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.1000s, want %.1000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
