package pipelines_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines"
)

const day = 24 * time.Hour

const everySection = `
namespace: fleet
x-keyed: &keyed {partitions: 4, key: id}
topics:
  gps: {<<: *keyed, partitions: 8, hash: eventhubs, time: at, time_format: '%d/%m/%Y', time_zone: Europe/Copenhagen, lateness: 1m30s, idle: never}
  cars: *keyed
  newest: {compact: true, max_size: 256KB}
  slow: {retention: 2w, retention_size: 1.5GB, time: at}
  speeds.late: {retention: 1d}
sources:
  feed: {file: "${SECRET}.csv", to: gps}
  more: {stdin: {}, to: mixed}
pipelines:
  totals:
    from: fast
    steps:
      - group: id
      - window: {tumbling: 1h}
      - aggregate: {n: count()}
    to: hourly
  speeds:
    from: gps
    start: latest
    steps:
      - lookup: {topic: cars, key: id, as: car}
    to:
      - {topic: fast, when: "speed > ${LIMIT}"}
      - slow
      - mixed
  rescue: {from: [fast, speeds.late, screen.failed, work.failed], time: $arrived, lateness: 0s, to: rescued}
sinks:
  screen: {from: hourly, stdout: {}, start: latest}
queues:
  work: {from: fast, when: speed > 100, lock: 1m, fifo: true}
listen: {http: "0.0.0.0:8080", tls: {cert: /tls/cert.pem, key: /tls/key.pem}}
access:
  devices: {key: ["${SECRET}", old], rights: send, topics: [gps]}
throughput_units: 2
tests:
  counts: {given: {gps: [{id: 1}]}, expect: {hourly: []}}
`

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestTopicsTakeTheirSettingsAndDefaults(t *testing.T) {
	p := load(t, everySection)
	for _, want := range []log.TopicConfig{
		{Name: "gps", Partitions: 8, Hash: log.HashEventHubs, Retention: 7 * day, MaxSize: 1 << 20},
		{Name: "cars", Partitions: 4, LookedUpBy: []string{"gps"}, MaxSize: 1 << 20},
		{Name: "newest", Partitions: 1, Compact: true, MaxSize: 256 << 10},
		{Name: "slow", Partitions: 1, Retention: 14 * day, RetentionSize: 3 << 29, MaxSize: 1 << 20},
		{Name: "hourly", Partitions: 1, Retention: 7 * day, MaxSize: 1 << 20},
		{Name: "speeds.late", Partitions: 1, Retention: day, MaxSize: 8 << 20},
		{Name: "speeds.failed", Partitions: 1, MaxSize: 8 << 20},
		{Name: "screen.failed", Partitions: 1, MaxSize: 8 << 20},
		{Name: "work.failed", Partitions: 1, MaxSize: 8 << 20},
	} {
		want.RetentionIsDefault = want.Name != "slow" && want.Name != "speeds.late"
		expect(t, want.Name, p.Topics[want.Name].TopicConfig, want)
	}
	row := p.Topics["gps"].KeyLayout.NewRow()
	row.Load(&event.Event{Body: []byte(`{"id":"bus"}`)})
	key, _ := p.Topics["gps"].Key.Eval(row)
	expect(t, "merged key", key.String(), `"bus"`)
}

func TestOnlyTopicsWithNoClockOfTheirOwnFollowTheirWriters(t *testing.T) {
	p := load(t, everySection)
	for name, want := range map[string][]string{"fast": {"speeds"}, "slow": nil, "mixed": nil, "gps": nil, "speeds.late": nil} {
		expect(t, name, p.Topics[name].Writers, want)
	}
	expect(t, "as totals reads it", p.Pipelines[1].Inputs[0].Writers, []string{"speeds"})
	expect(t, "with a time of its own", p.Pipelines[2].Inputs[0].Writers, nil)
}

func describe(p *plan.Plan) (lines []string) {
	for _, pipeline := range p.Pipelines {
		line := pipeline.Name + ":"
		for _, step := range pipeline.Steps {
			line += fmt.Sprintf(" %d %s", step.Number, step.Name)
		}
		lines = append(lines, line)
		for _, input := range pipeline.Inputs {
			lines = append(lines, fmt.Sprintf("< %s by %s, %s", input.Topic.Name, input.TimeText, input.Lateness))
		}
		for _, output := range pipeline.To {
			lines = append(lines, fmt.Sprintf("> %s if %v", output.Topic.Name, output.When))
		}
	}
	return lines
}

func TestPipelinesComeAfterTheirWritersWithAllTheirInputs(t *testing.T) {
	p := load(t, everySection)
	expect(t, "pipelines", describe(p), []string{
		"speeds: 1 lookup",
		`< gps by at read as "%d/%m/%Y" in Europe/Copenhagen, 1m30s`,
		"< cars by the record's timestamp, 5s",
		"> fast if speed > 30", "> slow if <nil>", "> mixed if <nil>",
		"totals: 3 aggregate",
		"< fast by the record's timestamp, 5s",
		"> hourly if <nil>",
		"rescue:",
		"< fast by $arrived, 0s", "< speeds.late by $arrived, 0s", "< screen.failed by $arrived, 0s", "< work.failed by $arrived, 0s",
		"> rescued if <nil>",
	})
	speeds := p.Pipelines[0]
	at, _ := speeds.Inputs[0].Times.Parse(event.String("03/04/2026"))
	expect(t, "time", at.String(), "2026-04-02T22:00:00Z")
	expect(t, "idle", []time.Duration{speeds.Inputs[0].Idle, speeds.Inputs[1].Idle}, []time.Duration{plan.Never, 30 * time.Second})
	expect(t, "start", []bool{speeds.StartLatest, p.Pipelines[1].StartLatest, p.Sinks[0].StartLatest}, []bool{true, false, true})
}

func TestHubSettingsReachThePlan(t *testing.T) {
	p := load(t, everySection)
	q := p.Queues[0]
	expect(t, "queue", fmt.Sprintln(q.Name, q.From.Name, q.Failed.Name, q.When, q.Lock, q.Attempts, q.FIFO), "work fast work.failed speed > 100 1m0s 5 true\n")
	expect(t, "listen", p.Listen, &plan.Listen{MaxReaders: 5, HTTP: "0.0.0.0:8080", TLS: &plan.TLS{Cert: "/tls/cert.pem", Key: "/tls/key.pem"}})
	expect(t, "access", p.Access, []plan.Policy{{Name: "devices", Keys: []string{secret, "old"}, Send: true, Topics: []string{"gps"}}})
	expect(t, "units", p.ThroughputUnits, 2)
	expect(t, "namespaces", []string{p.Namespace, load(t, "# nothing yet\n").Namespace}, []string{"fleet", "default"})
}

func TestAValueWithAColonStaysWholeInAListWithinBraces(t *testing.T) {
	p := load(t, "kafka: {brokers: [127.0.0.1:9092, kafka-2:9092], prefix: air.}\n")
	expect(t, "brokers", p.Kafka.Brokers, []string{"127.0.0.1:9092", "kafka-2:9092"})
}

func TestAnOpenHubListensOnLoopbackOnly(t *testing.T) {
	for address, allowed := range map[string]bool{"127.0.0.1:0": true, "localhost:80": true, "[::1]:80": true, ":80": false, "[::]:80": false, "hub.example:80": false} {
		expect(t, address, findings(fmt.Sprintf("listen: {http: %q}", address)) == "", allowed)
		load(t, fmt.Sprintf("listen: {http: %q, anonymous: true}", address))
	}
}

func TestTestEventsKeepTheirKeyOrderAndDigits(t *testing.T) {
	p := load(t, `
topics: {in: }
tests:
  steps:
    - given:
        in:
          - {z: 1.10, a: 9007199254740993, zip: 00501, quoted: "7", at: 2026-01-01T00:00:00Z, none: ~}
          - {"json":[1e3,-0.5,true,null,"<é>\n"], yaml: [+1, .5, 0x10, True, no, !!str 5]}
    - wait: 1m
    - expect: {in: {one: alone}}
`)
	expect(t, "test", p.Tests, []plan.Test{{Name: "steps", Steps: []plan.TestStep{
		{Place: "weir.yaml:6", Given: []plan.TestEvents{{Topic: "in", Events: []event.Event{
			{Body: []byte(`{"z":1.10,"a":9007199254740993,"zip":"00501","quoted":"7","at":"2026-01-01T00:00:00Z","none":null}`)},
			{Body: []byte(`{"json":[1e3,-0.5,true,null,"<é>\n"],"yaml":[1,0.5,16,true,"no","5"]}`)},
		}}}},
		{Place: "weir.yaml:4", Wait: time.Minute},
		{Place: "weir.yaml:10", Expect: []plan.TestEvents{{Topic: "in", Events: []event.Event{{Body: []byte(`{"one":"alone"}`)}}}}},
	}}})
}

func TestATestEventMayBeAnyText(t *testing.T) {
	const file = "topics: {in: }\ntests: {raw: {expect: {in: [%s]}}}"
	p := load(t, fmt.Sprintf(file, `{$body: '{"cut": '}, {$body: ""}, text`))
	expect(t, "bodies", p.Tests[0].Steps[0].Expect[0].Events, []event.Event{{Body: []byte(`{"cut": `)}, {Body: []byte{}}, {Body: []byte(`"text"`)}})
	for _, wrong := range []string{"{$body: a, b: 1}", "{$body: {a: 1}}"} {
		expect(t, wrong, strings.Contains(findings(fmt.Sprintf(file, wrong)), "is the whole event"), true)
	}
}

func TestRestoreNeedsNoFileAndNoEnvironment(t *testing.T) {
	p := load(t, everySection)
	if bytes.Contains(p.Definition, []byte("hunter2")) {
		t.Fatal("the definition holds a secret")
	}
	restored, err := pipelines.Restore(p.Definition, pipelines.Options{Parts: builtIn()})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "pipelines", describe(restored), describe(p))
	expect(t, "definition", string(restored.Definition), string(p.Definition))
	expect(t, "queue", restored.Queues[0].When.String(), "speed > 100")
	expect(t, "topics", len(restored.Topics), len(p.Topics))
	for name, topic := range p.Topics {
		expect(t, name, restored.Topics[name].TopicConfig, topic.TopicConfig)
		expect(t, name, restored.Topics[name].Writers, topic.Writers)
	}
	for want, definition := range map[string]string{`unknown step "lookup"`: string(p.Definition), "version 2": `{"version":2}`, "damaged": "{"} {
		if _, err := pipelines.Restore([]byte(definition), pipelines.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestHowAFileIsSavedChangesNothing(t *testing.T) {
	windows := strings.ReplaceAll(everySection, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	want := load(t, everySection).Definition
	for name, text := range map[string]string{"CRLF": windows, "BOM": "\ufeff" + everySection, "UTF-16": utf16, "spaces": strings.ReplaceAll(everySection, "\n", "  \n")} {
		expect(t, name, string(load(t, text).Definition), string(want))
	}
}

func TestAConnectorsDefinitionFollowsItsSettingsAndNotTheirLayout(t *testing.T) {
	definition := func(text string) string { return load(t, text).Sources[0].Definition }
	first := definition("sources: {s: {file: a.csv, to: in}}")
	expect(t, "laid out anew", definition("# moved\nsources:\n  s:\n    to: in\n    file: 'a.csv'\n") == first, true)
	expect(t, "another file", definition("sources: {s: {file: b.csv, to: in}}") == first, false)
	expect(t, "another topic", definition("sources: {s: {file: a.csv, to: other}}") == first, false)
}
