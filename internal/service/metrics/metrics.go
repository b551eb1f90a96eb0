// Package metrics tells Prometheus of the process and its namespaces.
//
// Only requests and commits are counted as they happen. All else is read at the
// time of a scrape, from what the administration commands show too.
package metrics

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/internal/service/api"
)

// Metrics is those of one process. It is safe for concurrent use.
type Metrics struct {
	process  *prometheus.Registry
	commits  prometheus.Histogram
	requests *prometheus.CounterVec
	disk     func() (used, free int64, err error)
	refusal  func() error
}

// New starts counting. At each scrape it calls disk, and refusal, which says why the store would take no events.
func New(disk func() (used, free int64, err error), refusal func() error) *Metrics {
	m := &Metrics{
		process: prometheus.NewRegistry(),
		disk:    disk,
		refusal: refusal,
		commits: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "weir_commit_seconds", Help: "How long each synced write to the disk took.",
			Buckets: prometheus.ExponentialBuckets(0.000125, 2, 16),
		}),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_http_requests_total", Help: "Requests that have ended, by route and status.",
		}, []string{"route", "status"}),
	}
	m.process.MustRegister(m.commits, m.requests,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Committed counts a write to the disk.
func (m *Metrics) Committed(took time.Duration) { m.commits.Observe(took.Seconds()) }

// Answered counts a request. route must come from a fixed list.
func (m *Metrics) Answered(route string, status int) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
}

// Handler reads the namespaces now, and gives what serves the result.
func (m *Metrics) Handler(ctx context.Context, namespaces []Source) (http.Handler, error) {
	used, free, err := m.disk()
	if err != nil {
		return nil, err
	}
	s := &scrape{descriptions: map[string]*prometheus.Desc{}}
	s.add(nil, "weir_disk_used_bytes", "What the store takes on its disk.", float64(used))
	s.add(nil, "weir_disk_free_bytes", "What is free on the store's disk.", float64(free))
	var writable int64
	if m.refusal() == nil {
		writable = 1
	}
	s.count(nil, "weir_store_writable",
		"0 while the store refuses events, because its disk is nearly full or a write has failed.", writable)
	for _, namespace := range namespaces {
		if err := s.namespace(ctx, namespace); err != nil {
			return nil, err
		}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s)
	return promhttp.HandlerFor(prometheus.Gatherers{m.process, registry}, promhttp.HandlerOpts{}), nil
}

// Source is what a scrape reads of one namespace.
type Source interface {
	api.Monitor
	Groups(ctx context.Context) ([]api.Group, error)
	Queues(ctx context.Context) ([]api.Queue, error)
}
