package node_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/kafkalog/kafkatest"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/operators"
	"github.com/weir/weir/pipelines"
)

// site is a file that runs until stop is called, or the test ends.
type site struct {
	*process
	api.Namespace
	run  *node.Run
	stop func()
}

type siteOptions struct {
	dir     string
	kafka   []string
	choices node.Choices
	parts   []flow.Part
}

func runSite(t *testing.T, file string, o siteOptions) *site {
	t.Helper()
	parts := append(operators.All(), o.parts...)
	loaded, findings := pipelines.Load("weir.yaml", []byte(file), pipelines.Options{Parts: parts, Kafka: o.kafka, Some: true})
	if loaded == nil {
		t.Fatal(findings)
	}
	if o.dir == "" {
		o.dir = t.TempDir()
	}
	s := &site{process: &process{T: t}}
	logger := slog.New(slog.NewTextHandler(s.process, nil))
	options := node.Options{Dir: o.dir, Parts: parts, Memory: node.DefaultMemory, Logger: logger, Stdout: io.Discard}
	var err error
	s.run, err = node.Start(t.Context(), options, []*plan.Plan{loaded}, o.choices)
	s.check(err)
	s.stop = func() {
		s.stop = func() {}
		_, err := s.run.Close(context.Background())
		s.check(err)
	}
	t.Cleanup(func() { s.stop() })
	s.Namespace, err = s.run.Namespace("")
	s.check(err)
	return s
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) topic(name string) api.Topic {
	s.Helper()
	topic, err := s.Topic(s.Context(), name)
	s.check(err)
	return topic
}

func (s *site) publish(topic string) {
	s.Helper()
	_, err := s.Publish(s.Context(), topic, []event.Event{{Body: []byte("{}")}})
	s.check(err)
}

// part gives the status of the part of that name.
func (s *site) part(name string) status.Part {
	s.Helper()
	all, err := s.Status(s.Context())
	s.check(err)
	return all.Parts[slices.IndexFunc(all.Parts, func(p status.Part) bool { return p.Name == name })]
}

// Only the pipeline reads events. That unread has expired shows that retention has come by.
const shortLived = `
topics:
  events: {retention: %[1]s}
  unread: {retention: %[1]s}
pipelines:
  job: {from: events, to: results}
`

var withoutJob = node.Choices{Except: []string{"job"}}

// outlastRetention publishes an event, and checks that the pipeline holds it beyond its time.
func (s *site) outlastRetention() {
	s.Helper()
	s.publish("events")
	s.publish("unread")
	s.until("retention has come by", func() bool { return s.topic("unread").Events == 0 })
	topic := s.topic("events") // on Kafka, its offsets include a transaction's marker
	heldByJob := []status.Holder{{Role: status.Pipeline, Part: "job", Unread: topic.Events}}
	if topic.Partitions[0].First != 0 || !slices.Equal(topic.HeldBy, heldByJob) {
		s.Fatalf("the pipeline does not hold its event: %+v", topic)
	}
}

func (s *site) awaitExpiryOnceRead(reader *site) {
	s.Helper()
	s.until("the event has been read, and has expired", func() bool {
		return reader.part("job").Total.Read == 1 && s.topic("events").Events == 0
	})
}

func TestAHubWaitsForAPipelineThatIsLeftToAnotherProcess(t *testing.T) {
	t.Parallel()
	file := `listen: {http: "127.0.0.1:0", kafka: "127.0.0.1:0"}` + fmt.Sprintf(shortLived, "1ms")
	hub := runSite(t, file, siteOptions{choices: withoutJob})
	hub.outlastRetention()
	hub.url = hub.find(`http://[\d.:]+`)
	hub.expect(200, `weir_topic_held_events{namespace="default",part="job",role="pipeline",topic="events"} 1`,
		"GET", "/metrics", "", "Authorization", "")

	port := hub.find(`(?i)kafka.*?127\.0\.0\.1:\d+`)
	port = port[strings.LastIndex(port, "127."):]
	processor := runSite(t, file, siteOptions{kafka: []string{port}, choices: node.Choices{Only: []string{"job"}}})
	hub.awaitExpiryOnceRead(processor)
}

func TestRetentionOnKafkaIsOffWhileAPartIsBehind(t *testing.T) {
	t.Parallel()
	kafka, file := []string{kafkatest.Start(t).Address}, fmt.Sprintf(shortLived, "6s")
	ingest := runSite(t, file, siteOptions{kafka: kafka, choices: withoutJob})
	ingest.outlastRetention()
	ingest.awaitExpiryOnceRead(runSite(t, file, siteOptions{kafka: kafka}))
}

func TestATableKeepsItsRetentionWhenItsUseEnds(t *testing.T) {
	t.Parallel()
	const topics, week = "topics: {orders: {}, prices: {key: id}}\n", 7 * 24 * time.Hour
	dir := t.TempDir()
	for _, step := range []struct {
		file string
		want time.Duration
	}{
		{topics, week},
		{topics + "pipelines: {job: {from: orders, steps: [lookup: {topic: prices, key: id, as: price}], to: results}}", 0},
		{topics, 0},
		{topics, 0},
		{"topics: {prices: {key: id, retention: 1h}}", time.Hour},
		{topics, week},
		{"topics: {prices: {key: id, compact: true}}", 0},
		{topics, 0},
	} {
		s := runSite(t, step.file, siteOptions{dir: dir})
		if got := s.topic("prices").Retention; got != step.want.Seconds() {
			t.Fatalf("the retention is %v seconds, and should be %v, with\n%s", got, step.want, step.file)
		}
		s.stop()
	}
}
