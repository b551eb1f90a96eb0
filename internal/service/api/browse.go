package api

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
)

// Browser searches and charts topics for the console. Each call does a bounded amount of work.
type Browser interface {
	Search(ctx context.Context, request Search) (Found, error)
	Chart(ctx context.Context, request ChartRequest) (Chart, error)
	// Rate counts the events that have arrived within span, and are still held.
	Rate(ctx context.Context, topic string, span time.Duration) (Rate, error)
}

// Selection narrows a search or chart. From and Partitions are as in [Consume].
type Selection struct {
	Topic      string
	From       string
	Partitions []int32
	Where      string // an expression; empty accepts all
}

// Search asks for the first Max events of a selection, or the newest, each cut to Clip bytes.
type Search struct {
	Selection
	Newest    bool
	Max, Clip int
}

// Effort is what a search or chart examined.
type Effort struct {
	Examined int `json:"examined"`
	// Left counts the offsets that it did not reach.
	Left int64 `json:"left"`
	// Failed counts the events for which an expression failed, and Failure is the first cause.
	Failed  int    `json:"failed"`
	Failure string `json:"failure,omitempty"`
	// Unseen has the fields that expressions name, and no examined event had.
	Unseen []string `json:"unseen,omitempty"`
}

// Found is the events of a search, in arrival order.
type Found struct {
	Events []Glimpse `json:"events"`
	// Next is the From that goes on after them.
	Next   string `json:"next"`
	Effort Effort `json:"effort"`
}

// Load is what the answer holds of its events.
func (f Found) Load() (load access.Load) {
	for _, g := range f.Events {
		size := g.Body.shown()
		if g.Key != nil {
			size += g.Key.shown()
		}
		for _, header := range g.Headers {
			size += header[0].shown() + header[1].shown()
		}
		load.Events++
		load.Bytes += size
		load.Units += max(1, (size+access.BillingUnit-1)/access.BillingUnit)
	}
	return load
}

// Glimpse is an event, cut to the size that a search asks for.
type Glimpse struct {
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Time      time.Time `json:"time"`
	Arrived   time.Time `json:"arrived"`
	Key       *Clip     `json:"key"`
	// Headers has names and values. MoreHeaders counts those that did not fit.
	Headers     [][2]Clip `json:"headers"`
	MoreHeaders int       `json:"more_headers,omitempty"`
	Body        Clip      `json:"body"`
}

// Clip is the start of some bytes, as Text if they are UTF-8.
type Clip struct {
	Text   string `json:"text,omitempty"`
	Binary []byte `json:"base64,omitempty"`
	Size   int    `json:"size"` // of the whole
	Cut    bool   `json:"cut,omitempty"`
}

func (c Clip) shown() int64 { return int64(len(c.Text) + len(c.Binary)) }

// headerCost stands for a header's JSON, so that empty ones cannot fill an answer.
const headerCost = 32

// GlimpseOf keeps up to limit bytes each of e's key, its body, and its headers together.
func GlimpseOf(e *event.Event, limit int) Glimpse {
	g := Glimpse{
		Partition: e.Partition, Offset: e.Offset, Time: e.Time.UTC(), Arrived: e.Arrived.UTC(), Headers: [][2]Clip{},
		Body: clip(e.Body, limit),
	}
	if e.Key != nil {
		g.Key = new(clip(e.Key, limit))
	}
	for i, header := range e.Headers {
		if limit <= 0 {
			g.MoreHeaders = len(e.Headers) - i
			break
		}
		g.Headers = append(g.Headers, [2]Clip{
			clip([]byte(header.Name), limit), clip(header.Value, max(limit-len(header.Name), 0)),
		})
		limit -= len(header.Name) + len(header.Value) + headerCost
	}
	return g
}

func clip(whole []byte, limit int) Clip {
	end := min(len(whole), limit)
	c := Clip{Size: len(whole), Cut: end < len(whole)}
	if !utf8.Valid(whole) {
		c.Binary = append([]byte(nil), whole[:end]...) // a copy, which keeps no batch in memory
		return c
	}
	for c.Cut && !utf8.RuneStart(whole[end]) {
		end--
	}
	c.Text = string(whole[:end])
	return c
}

// ChartRequest asks for a chart of the newest Events of a selection. Value, By and Time
// are expressions. With no By there is one group, and with no Time it is the record's.
type ChartRequest struct {
	Selection
	Value, By, Time string
	Events          int
}

// Chart has a line for each of the largest groups.
type Chart struct {
	Lines  []Line `json:"lines"`
	Groups int    `json:"groups"` // with those that have no line
	Effort Effort `json:"effort"`
}

// Line is one group's values, in time order.
type Line struct {
	Group  string  `json:"group"`
	Points []Point `json:"points"`
}

// Point sums up the values from its time until the next point's.
type Point struct {
	Time  time.Time `json:"time"`
	Count int       `json:"count"`
	Mean  float64   `json:"mean"`
	Min   float64   `json:"min"`
	Max   float64   `json:"max"`
}

// Rate counts arrivals in each Step from Start on.
type Rate struct {
	Start  time.Time `json:"start"`
	Step   float64   `json:"step_seconds"`
	Events []int64   `json:"events"`
}
