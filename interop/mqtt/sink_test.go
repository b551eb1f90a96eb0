package mqtt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

const sinkFile = `
listen: {http: "127.0.0.1:0"}
topics: {in: {}}
sinks:
  out: {from: in, mqtt: {url: %q, topic: %s}}
`

func TestSinkFailsOnlyWhatCanNeverBeDelivered(t *testing.T) {
	b := newBroker(t, "acl_file acl", "max_packet_size 1000", "message_size_limit 500")
	b.write("acl", "topic deny fleet/secret\ntopic fleet/#\n")
	heard := b.start().subscribe("fleet/#", "%t %p")
	padded := func(size int) string { return fmt.Sprintf(`{"to":"a","padding":%q}`, strings.Repeat("x", size)) }
	bad := map[string]string{
		`{"to":"a/b"}`: "may not hold", `{"to":"#"}`: "may not hold", `{"to":"\u0000"}`: "control character", `{}`: "gives nil", `text`: "not JSON",
		`{"to":"secret"}`: "not authorized", padded(600): "too large", padded(1000): "at most 1000",
	}
	events := []string{`{"to":7}`}
	for body := range bad {
		events = append(events, body)
	}
	n := harness.NewNode(t, sinkFile, b.url(), `"fleet/{to}"`).Start()
	n.Publish("in", append(events, `{"to":["a","b"]}`)...)
	awaitLines(t, heard.Whole, `fleet/7 {"to":7}`, `fleet/a/b {"to":["a","b"]}`)
	n.Await("out", func(p harness.Part) bool { return p.Total.Failed == len(bad) })
	failed := n.Events("out.failed")
	for i, body := range harness.Run(t, n.Command("consume", "out.failed")) {
		if reason := failed[i].Headers["weir-reason"]; bad[body] == "" || !strings.Contains(reason, bad[body]) {
			t.Errorf("%.40s failed with %q", body, reason)
		}
	}
}

func TestSinkWaitsWhileItsOneTopicIsForbidden(t *testing.T) {
	b := newBroker(t, "acl_file acl")
	b.write("acl", "topic other\n")
	n := harness.NewNode(t, sinkFile, b.start().url(), "state, retain: true").Start()
	n.Publish("in", "1")
	n.AwaitTrouble("out", "not authorized")
	b.Stop(t)
	b.write("acl", "topic state\n")
	b.start()
	n.AwaitWritten("out", 1)
	awaitLines(t, b.subscribe("state", "%r %p").Whole, "1 1")
}

func TestMessagesCrossWeirWithTheirProperties(t *testing.T) {
	b := newBroker(t).start()
	heard := b.subscribe("copy/#", "%t %C %P %x")
	harness.NewNode(t, sourceFile+`
sinks:
  out:
    from: in
    mqtt:
      url: %[1]q
      topic: copy/{split($headers["mqtt-topic"], "/")}
      qos: 0`, b.url(), `"raw/#"`).Start()
	b.awaitLog("raw/#", 1)
	b.publish("raw/a", "-m", "\xff\x01", "-D", "publish", "user-property", "unit", "km", "-D", "publish", "content-type", "a/b")
	awaitLines(t, heard.Whole, "copy/raw/a a/b unit:km ff01")
}

func TestSinkOutlivesKillsAndRestarts(t *testing.T) {
	const step, rounds = 10_000, 4
	b := newBroker(t).start()
	heard := b.subscribe("numbers", "%p")
	n := harness.NewNode(t, sinkFile, b.url(), "numbers").Start()
	for round := range rounds {
		before := n.AwaitWritten("out", round*step).Total.Written
		n.Publish("in", numbers(round*step, step)...)
		if n.AwaitWritten("out", before+1); round%2 == 0 {
			n.Kill()
			n.Start()
			continue
		}
		b.Stop(t)
		n.Publish("in", "0")
		n.AwaitTrouble("out", "127.0.0.1")
		b.start()
	}
	awaitLines(t, func() []string { return firsts(heard.Whole()) }, numbers(0, rounds*step)...)
}
