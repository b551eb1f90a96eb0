// Package expect compares a test's rows with those that it expects, and words the difference.
package expect

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/internal/plan"
)

const (
	// tolerance lets a test write a float with nine digits, and not seventeen.
	tolerance = 1e-9
	maxShown  = 20
)

// Compare is empty if the rows are those wanted, in any order.
func Compare(events []event.Event, want plan.TestEvents) string {
	var extra, missing []event.Value
	compared := aspectsOf(want)
	for _, e := range events {
		extra = append(extra, compared.of(e))
	}
	for _, e := range want.Events {
		row := compared.of(e)
		if i := slices.IndexFunc(extra, func(got event.Value) bool { return alike(got, row) }); i >= 0 {
			extra = slices.Delete(extra, i, i+1)
		} else {
			missing = append(missing, row)
		}
	}
	if len(extra)+len(missing) == 0 {
		return ""
	}
	var lines []string
	for _, row := range missing {
		if i, changes := nearest(row, extra); i >= 0 {
			const nextLine = "\n                "
			lines = append(lines, "differs     "+extra[i].String()+nextLine+strings.Join(changes, nextLine))
			extra = slices.Delete(extra, i, i+1)
		} else {
			lines = append(lines, "missing     "+row.String())
		}
	}
	for _, row := range extra {
		lines = append(lines, "unexpected  "+row.String())
	}
	got, wanted := len(events), len(want.Events)
	return list(fmt.Sprintf("got %d rows, of which %d are among the %d expected:", got, wanted-len(missing), wanted), lines)
}

// SetAside lists late or failed events with their reasons.
func SetAside(topic string, events []event.Event) string {
	var lines []string
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%s\n      %s", valueOf(e.Body), aside.Detach(&e).Reason))
	}
	return list(fmt.Sprintf("note: %s also got:", topic), lines)
}

func list(title string, lines []string) string {
	if len(lines) > maxShown {
		lines = append(lines[:maxShown], fmt.Sprintf("and %d more", len(lines)-maxShown))
	}
	return title + "\n    " + strings.Join(lines, "\n    ")
}

func valueOf(body []byte) event.Value {
	value, err := event.Parse(body)
	if err != nil {
		return event.String(string(body))
	}
	return value
}

// nearest finds the row that differs from want in the fewest fields, if they share any.
func nearest(want event.Value, rows []event.Value) (index int, changes []string) {
	index = -1
	for i, got := range rows {
		differing, same := compareFields(got, want)
		related := same > 0 || len(rows) == 1 && len(differing) > 0
		nearer := index < 0 || len(differing) < len(changes)
		if related && nearer {
			index, changes = i, differing
		}
	}
	return index, changes
}

func compareFields(got, want event.Value) (differing []string, same int) {
	if got.Kind() != event.KindObject || want.Kind() != event.KindObject {
		return nil, 0
	}
	gotFields, wantFields := maps.Collect(got.Members()), maps.Collect(want.Members())
	for name, wanted := range want.Members() {
		switch value, ok := gotFields[name]; {
		case !ok:
			differing = append(differing, fmt.Sprintf("%s is absent, expected %s", name, wanted))
		case !alike(value, wanted):
			differing = append(differing, fmt.Sprintf("%s is %s, expected %s", name, value, wanted))
		default:
			same++
		}
	}
	for name, value := range got.Members() {
		if _, ok := wantFields[name]; !ok {
			differing = append(differing, fmt.Sprintf("%s is %s, expected no such field", name, value))
		}
	}
	return differing, same
}

func alike(a, b event.Value) bool {
	someFloat := a.Kind() == event.KindFloat || b.Kind() == event.KindFloat
	switch {
	case a.Kind() == event.KindObject && b.Kind() == event.KindObject:
		return maps.EqualFunc(maps.Collect(a.Members()), maps.Collect(b.Members()), alike)
	case a.Kind() == event.KindArray && b.Kind() == event.KindArray:
		return slices.EqualFunc(slices.Collect(a.Elements()), slices.Collect(b.Elements()), alike)
	case a.Integer() != nil && b.Integer() != nil: // exact, however long
	case a.IsNumber() && b.IsNumber() && someFloat:
		return math.Abs(a.Float()-b.Float()) <= tolerance*max(math.Abs(a.Float()), math.Abs(b.Float()))
	}
	return event.Equal(a, b)
}
