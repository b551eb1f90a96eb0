package sources

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/pipelines"
	"github.com/weir/weir/sinks"
)

func TestMistakesInPostgresAndMQTTSettingsAreNamed(t *testing.T) {
	const source, sink = "sources: {a: {to: t, %s}}", "topics: {t: {}}\nsinks: {a: {from: t, %s}}"
	for _, each := range []struct{ role, settings, want string }{
		{source, `postgres: {url: "mysql://u:hunter2@h/d", table: t}`, "must look like postgres://"},
		{source, `postgres: {url: "postgres://u:hunter2/x@h/d", table: t}`, "in a password, write"},
		{source, `postgres: {url: "host=h password=hunter2", table: t, slot: My-Slot}`, `the slot "My-Slot"`},
		{sink, `postgres: {url: "postgres://h1:1,h2:2/d", table: t, key: id}`, `add "mode: upsert"`},
		{source, `mqtt: {url: "h:1883", topics: a}`, "must look like mqtt://"},
		{source, `mqtt: {url: "ws://u:hunter2@h", topics: a}`, `the scheme "ws"`},
		{source, `mqtt: {url: "mqtt://h", topics: [a, "a/#/b"]}`, "must come last"},
		{source, `mqtt: {url: "mqtt://h", topics: a+}`, "inside a level"},
		{source, `mqtt: {url: "mqtt://h", topics: []}`, "topics"},
		{source, `mqtt: {url: "mqtt://h", topics: a, tls: {ca: ca.pem}}`, "starts with mqtts://"},
		{source, `mqtt: {url: "mqtts://h", topics: a, tls: {cert: c.pem}}`, "go together"},
		{sink, `mqtt: {url: "mqtt://h", topic: a/+}`, "has a wildcard"},
		{sink, `mqtt: {url: "mqtt://h", topic: "a/{b"}`, "needs an expression and a }"},
		{sink, `mqtt: {url: "mqtt://h", topic: "a/{nope(b)}"}`, "nope"},
	} {
		plan, findings := pipelines.Load("weir.yaml", fmt.Appendf(nil, each.role, each.settings), pipelines.Options{Parts: append(All(), sinks.All()...)})
		if said := fmt.Sprint(findings); plan != nil || len(findings) != 1 || !strings.Contains(said, each.want) || strings.Contains(said, "hunter2") {
			t.Errorf("%s gives %s, not %q alone", each.settings, said, each.want)
		}
	}
}
