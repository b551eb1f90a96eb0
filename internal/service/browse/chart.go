package browse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/service/api"
)

// The most that a chart shows.
const (
	MaxLines     = 10
	MaxPoints    = 300 // of one line
	maxGroupName = 200 // bytes
)

type sample struct {
	milliseconds int64
	value        float64
}

// Chart draws a number in the newest events over their time, with a line for each group.
func Chart(
	ctx context.Context, l log.Log, parts []flow.Part, from []log.Position, request api.ChartRequest,
) (api.Chart, error) {
	scan := newScan(ctx, parts, request.Where)
	axes := axes{
		value: scan.compile("value", request.Value), by: scan.compile("by", request.By),
		time: scan.compile("time", request.Time),
	}
	var err error
	if axes.times, err = event.NewTimeParser("", time.UTC); err != nil || scan.compileErr != nil {
		return api.Chart{}, cmp.Or(scan.compileErr, err)
	}
	if axes.value == nil {
		return api.Chart{}, api.Errorf(api.Invalid, "value is missing: give a numeric field, or an expression")
	}
	events, err := newReverseReader(scan, l, from)
	if err != nil {
		return api.Chart{}, err
	}
	groups := map[string][]sample{}
	err = events.each(func(e *event.Event) bool {
		if scan.accepts(e) {
			scan.succeeded(axes.add(groups, scan.row))
		}
		return scan.effort.Examined < request.Events
	})
	_, scan.effort.Left = events.rest()
	chart := draw(groups)
	chart.Effort = scan.summary()
	return chart, cmp.Or(err, ctx.Err())
}

// axes is a chart's expressions. A nil by gives one group, and a nil time takes each event's own.
type axes struct {
	value, by, time flow.Expr
	times           *event.TimeParser
}

func (a axes) add(groups map[string][]sample, row *event.Row) error {
	value, err := a.value.Eval(row)
	if err != nil || value.IsNil() {
		return err
	}
	if !value.IsNumber() {
		return fmt.Errorf("value is %s, not a number", value.Kind())
	}
	at, name := row.Time, ""
	if a.time != nil {
		stamp, err := a.time.Eval(row)
		if err == nil {
			at, err = a.times.Parse(stamp)
		}
		if err != nil {
			return err
		}
	}
	if a.by != nil {
		group, err := a.by.Eval(row)
		if err != nil {
			return err
		}
		name = "null"
		if !group.IsNil() {
			text := group.Bytes()
			name = strings.ToValidUTF8(string(text[:min(len(text), maxGroupName)]), "\uFFFD")
		}
	}
	groups[name] = append(groups[name], sample{at.UTC().UnixMilli(), value.Float()})
	return nil
}

// draw keeps the groups with the most samples.
func draw(groups map[string][]sample) api.Chart {
	names := slices.SortedFunc(maps.Keys(groups), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(groups[b]), len(groups[a])), cmp.Compare(a, b))
	})
	chart := api.Chart{Groups: len(names), Lines: []api.Line{}}
	for _, name := range slices.Sorted(slices.Values(names[:min(len(names), MaxLines)])) {
		chart.Lines = append(chart.Lines, api.Line{Group: name, Points: downsample(groups[name])})
	}
	return chart
}

// downsample merges the samples that share a time or, where they are too many, a stretch of time.
func downsample(samples []sample) (points []api.Point) {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.milliseconds, b.milliseconds) })
	first, width := samples[0].milliseconds, int64(1)
	if len(samples) > MaxPoints {
		width = (samples[len(samples)-1].milliseconds-first)/MaxPoints + 1
	}
	stretch := int64(-1)
	for _, s := range samples {
		if next := (s.milliseconds - first) / width; next != stretch {
			stretch = next
			points = append(points, api.Point{Time: time.UnixMilli(s.milliseconds).UTC(), Min: s.value, Max: s.value})
		}
		p := &points[len(points)-1]
		p.Count++
		p.Mean += s.value/float64(p.Count) - p.Mean/float64(p.Count) // in this form it cannot overflow
		p.Min, p.Max = min(p.Min, s.value), max(p.Max, s.value)
	}
	return points
}
