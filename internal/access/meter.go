package access

import (
	"maps"
	"sync"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
)

const (
	// BillingUnit is the size for each of which, or part of which, an event counts once in [Load.Units].
	BillingUnit = 64 << 10
	// MaxMetered is how many publishers, and how many policies, get a meter of their own in a namespace.
	MaxMetered = 20_000
	// Others names the meter that those beyond MaxMetered share. No publisher can have this name.
	Others = "/others"
)

const usageSetting = "usage"

// Load is an amount of events. Their bytes are those of key, body and headers.
type Load struct {
	Events int64 `json:"events"`
	Bytes  int64 `json:"bytes"`
	Units  int64 `json:"units_64kb"`
}

// Measure gives the load of events.
func Measure(events []event.Event) (load Load) {
	for i := range events {
		load.Add(events[i].Size())
	}
	return load
}

func (l Load) plus(m Load) Load {
	return Load{l.Events + m.Events, l.Bytes + m.Bytes, l.Units + m.Units}
}

// Meter is what someone has used.
type Meter struct {
	In        Load    `json:"in"`
	Out       Load    `json:"out"`
	Throttled int64   `json:"throttled"`      // requests refused
	Slowed    float64 `json:"slowed_seconds"` // that readers were made to wait
}

func (m Meter) plus(n Meter) Meter {
	return Meter{m.In.plus(n.In), m.Out.plus(n.Out), m.Throttled + n.Throttled, m.Slowed + n.Slowed}
}

// Usage is what has passed a namespace's doors.
type Usage struct {
	Since           time.Time        `json:"since"`
	ThroughputUnits int              `json:"throughput_units"` // 0 is no limit
	Total           Meter            `json:"total"`
	Policies        map[string]Meter `json:"policies"`
	Publishers      map[string]Meter `json:"publishers"`
}

type meters struct {
	mu    sync.Mutex
	usage Usage
	saved Meter // the total that is stored
}

func (m *meters) add(g *Grant, used Meter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Total = m.usage.Total.plus(used)
	if g.policy != nil {
		addTo(m.usage.Policies, g.policy.Name, used)
	}
	if g.publisher != "" {
		addTo(m.usage.Publishers, g.publisher, used)
	}
}

func addTo(meters map[string]Meter, name string, used Meter) {
	meter, known := meters[name]
	if !known && len(meters) >= MaxMetered {
		name, meter = Others, meters[Others]
	}
	meters[name] = meter.plus(used)
}

// Usage reads the meters.
func (n *Namespace) Usage() Usage {
	n.meters.mu.Lock()
	defer n.meters.mu.Unlock()
	usage := n.meters.usage
	usage.ThroughputUnits = n.rules.Load().Units
	usage.Policies, usage.Publishers = maps.Clone(usage.Policies), maps.Clone(usage.Publishers)
	return usage
}

// SaveUsage stores the meters, if they have moved. A crash loses what came after.
func (n *Namespace) SaveUsage() error {
	n.storing.Lock()
	defer n.storing.Unlock()
	usage := n.Usage()
	if usage.Total == n.meters.saved {
		return nil
	}
	encoded, err := json.Append(nil, usage, 0)
	if err != nil {
		return err
	}
	if err = n.store.SetSetting(usageSetting, encoded); err == nil {
		n.meters.saved = usage.Total
	}
	return err
}

func (n *Namespace) loadUsage() error {
	settings, err := n.store.Settings(usageSetting)
	if err == nil && settings[usageSetting] != nil {
		err = json.Unmarshal(settings[usageSetting], &n.meters.usage)
		n.meters.saved = n.meters.usage.Total
	}
	return err
}
