package metrics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

// maxCause is the most characters of a cause that go into a label.
const maxCause = 200

// scrape is a collector of values that have been read already.
type scrape struct {
	descriptions map[string]*prometheus.Desc
	metrics      []prometheus.Metric
}

func (s *scrape) Describe(chan<- *prometheus.Desc) {}

func (s *scrape) Collect(into chan<- prometheus.Metric) {
	for _, metric := range s.metrics {
		into <- metric
	}
}

type labels struct{ names, values []string }

func (l labels) and(name, value string) *labels {
	return &labels{
		append(slices.Clip(l.names), name), append(slices.Clip(l.values), strings.ToValidUTF8(value, "\uFFFD")),
	}
}

// add takes a name that ends in _total for a counter's, and any other for a gauge's.
func (s *scrape) add(l *labels, name, help string, value float64) {
	if l == nil {
		l = &labels{}
	}
	if s.descriptions[name] == nil {
		s.descriptions[name] = prometheus.NewDesc(name, help, l.names, nil)
	}
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s.metrics = append(s.metrics, prometheus.MustNewConstMetric(s.descriptions[name], kind, value, l.values...))
}

func (s *scrape) count(l *labels, name, help string, n int64) { s.add(l, name, help, float64(n)) }

func (s *scrape) namespace(ctx context.Context, namespace Source) error {
	state, statusErr := namespace.Status(ctx)
	groups, groupsErr := namespace.Groups(ctx)
	queues, queuesErr := namespace.Queues(ctx)
	usage, usageErr := namespace.Usage(ctx)
	if err := errors.Join(statusErr, groupsErr, queuesErr, usageErr); err != nil {
		return err
	}
	l := labels{}.and("namespace", state.Namespace)
	for _, topic := range state.Topics {
		s.topic(l.and("topic", topic.Name), topic)
	}
	for _, part := range state.Parts {
		s.part(l.and("role", string(part.Role)).and("part", part.Name), part)
	}
	for _, group := range groups {
		s.group(l.and("group", group.Name), group)
	}
	for _, queue := range queues {
		s.queue(l.and("queue", queue.Name), queue)
	}
	s.usage(l, usage)
	return nil
}

func (s *scrape) topic(l *labels, topic api.Topic) {
	var published int64
	for _, partition := range topic.Partitions {
		published += partition.Next
	}
	s.count(l, "weir_topic_events_total", "Events ever stored in the topic.", published)
	s.count(l, "weir_topic_retained_events", "Offsets that retention has not yet removed.", topic.Events)
	s.count(l, "weir_topic_retained_bytes", "What the topic's events take as stored.", topic.Bytes)
	for _, holder := range topic.HeldBy {
		l := l.and("role", string(holder.Role)).and("part", holder.Part)
		s.count(l, "weir_topic_held_events",
			"Offsets that a part has yet to read, while retention waits for it.", holder.Unread)
	}
}

func (s *scrape) part(l *labels, part status.Part) {
	var up int64
	finished := part.Role == status.Source && !part.Running
	if part.Trouble == "" && (part.Running || finished) {
		up = 1
	}
	s.count(l, "weir_part_up", "0 while the part is in trouble, or is a pipeline or sink that does not run.", up)
	if part.Trouble != "" {
		s.count(l.and("cause", fmt.Sprintf("%.*s", maxCause, part.Trouble)), "weir_part_trouble",
			"1, with the cause, while the part is in trouble.", 1)
	}
	s.count(l, "weir_part_lag", "Offsets that the part has yet to read.", part.Lag)
	s.count(l, "weir_part_read_total", "Events that the part has read.", part.Total.Read)
	s.count(l, "weir_part_written_total", "Events that the part has written.", part.Total.Written)
	s.count(l, "weir_part_late_total", "Events that came too late for the part.", part.Total.Late)
	s.count(l, "weir_part_failed_total", "Events that the part could not process.", part.Total.Failed)
	s.count(l, "weir_part_skipped_total", "Input that a source could not make an event of.", part.Total.Skipped)
	s.count(l, "weir_part_expired_total", "Events that retention removed before the part read them.", part.Total.Expired)
	if part.Clock != nil {
		s.add(l, "weir_part_clock_delay_seconds",
			"How far the pipeline's clock is behind the wall clock.", time.Since(*part.Clock).Seconds())
	}
}

func (s *scrape) group(l *labels, group api.Group) {
	s.count(l, "weir_group_members", "Members of the group.", int64(len(group.Members)))
	lag, expired := map[string]int64{}, map[string]int64{}
	for _, partition := range group.Partitions {
		lag[partition.Topic] += partition.Lag
		expired[partition.Topic] += partition.Expired
	}
	for topic := range lag {
		s.count(l.and("topic", topic), "weir_group_lag", "Retained offsets after the group's checkpoints.", lag[topic])
		s.count(l.and("topic", topic), "weir_group_expired",
			"Offsets after the group's checkpoints that retention has removed.", expired[topic])
	}
}

func (s *scrape) queue(l *labels, queue api.Queue) {
	unsettled := map[string]int64{
		"backlog": queue.Backlog, "waiting": queue.Waiting, "locked": queue.Locked, "delayed": queue.Delayed,
	}
	for state, n := range unsettled {
		s.count(l.and("state", state), "weir_queue_events", "Events that the queue has not settled.", n)
	}
	s.count(l, "weir_queue_delivered_total", "Deliveries, counting each attempt.", queue.Delivered)
	s.count(l, "weir_queue_acked_total", "Events that were acknowledged.", queue.Acked)
	s.count(l, "weir_queue_failed_total", "Events that went to the queue's failed topic.", queue.Failed)
	s.count(l, "weir_queue_expired_total", "Events that retention removed before they were settled.", queue.Expired)
}

func (s *scrape) usage(l *labels, usage access.Usage) {
	s.count(l, "weir_throughput_units", "The namespace's quota, or 0 if it has none.", int64(usage.ThroughputUnits))
	s.count(l, "weir_throttled_total", "Requests to publish that the quota refused.", usage.Total.Throttled)
	s.add(l, "weir_slowed_seconds_total", "How long the quota has made readers wait.", usage.Total.Slowed)
	for direction, load := range map[string]access.Load{"in": usage.Total.In, "out": usage.Total.Out} {
		l := l.and("direction", direction)
		s.count(l, "weir_usage_events_total", "Events that clients have sent or been sent.", load.Events)
		s.count(l, "weir_usage_bytes_total", "The bytes of those events.", load.Bytes)
		s.count(l, "weir_usage_units_total",
			"Those events, each counted once for every 64 KB or part of it.", load.Units)
	}
}
