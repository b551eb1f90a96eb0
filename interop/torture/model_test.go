package torture

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"
)

// As in the file.
const (
	lateness  = time.Second
	burstGap  = 50 * time.Millisecond
	joinReach = 50 * time.Millisecond
)

// models has a check for each pipeline, which works out its rows from its input in the plainest way.
func (e *evidence) models() map[string]func() error {
	return map[string]func() error{
		"enriched": e.checkEnriched,
		"totals":   e.checkTotals,
		"paid":     e.checkPaid,
		"seconds":  func() error { return e.checkWindows("seconds", "enriched", tumbling(time.Second)) },
		"rollup":   func() error { return e.checkWindows("rollup", "seconds", tumbling(5*time.Second)) },
		"bursts":   func() error { return e.checkWindows("bursts", "orders", sessions) },
		"pulse":    func() error { return e.checkWindows("pulse", "notes", tumbling(250*time.Millisecond)) },
	}
}

// checkEnriched allows either version of a site where one arrived in the same instant as the order.
func (e *evidence) checkEnriched() error {
	sites, rows := e.series["sites"], e.followed["enriched"]
	var got, want []fields
	for _, r := range rows {
		got = append(got, r.fields())
	}
	for i, r := range e.followed["orders"] {
		f := r.fields()
		next := sort.Search(len(sites), func(n int) bool { return !sites[n].arrived.Before(r.Arrived) })
		f.Version = next - 1 - (next-1-f.Site)%siteCount // the sites take turns
		if next < len(sites) && sites[next].arrived.Equal(r.Arrived) && next%siteCount == f.Site && i < len(got) && got[i].Version == next {
			f.Version = next
		}
		want = append(want, f)
	}
	return differ("enriched", got, want)
}

func (e *evidence) checkTotals() error {
	var got, want []fields
	for _, r := range e.followed["totals"] {
		got = append(got, r.fields())
	}
	totals := map[int]fields{}
	for _, r := range e.followed["enriched"] {
		f := r.fields()
		totals[f.Site] = fields{Site: f.Site, N: totals[f.Site].N + 1, Value: totals[f.Site].Value + f.Value}
		want = append(want, totals[f.Site])
	}
	return differ("totals", got, want)
}

// timed is an event that a step has taken.
type timed struct {
	fields
	body rawText
	time time.Time
}

// punctual gives a topic's events by site and in time order, without those
// that the pipeline has set aside. Which are late depends on silences, but one
// within the lateness of all before it never is. Each that is found is struck off late.
func (e *evidence) punctual(topic string, late map[origin]int) (bySite map[int][]timed, err error) {
	bySite = map[int][]timed{}
	var newest time.Time
	for _, r := range e.followed[topic] {
		event := timed{r.fields(), r.Body, r.Time}
		if topic == "orders" || topic == "payments" {
			event.time = time.UnixMilli(event.At)
		}
		switch at := r.in(topic); {
		case late[at] == 0:
			bySite[event.Site] = append(bySite[event.Site], event)
		case topic != "notes" && newest.Sub(event.time) <= lateness: // the notes' clock follows the wall's
			err = fmt.Errorf("%s was set aside, though only %v behind", at.Origin, newest.Sub(event.time))
		case late[at] == 1:
			delete(late, at)
		}
		if event.time.After(newest) {
			newest = event.time
		}
	}
	for _, events := range bySite {
		slices.SortStableFunc(events, func(a, b timed) int { return a.time.Compare(b.time) })
	}
	return bySite, err
}

func (e *evidence) inputs(pipeline string, topics ...string) (inputs []map[int][]timed, err error) {
	late := map[origin]int{}
	for _, r := range e.followed[pipeline+".late"] {
		late[r.Headers]++
	}
	for _, topic := range topics {
		bySite, misjudged := e.punctual(topic, late)
		inputs, err = append(inputs, bySite), cmp.Or(err, misjudged)
	}
	for at, times := range late {
		err = cmp.Or(err, fmt.Errorf("%q is there %d times, and should be once if it is an event", at.Origin, times))
	}
	if err != nil {
		return nil, fmt.Errorf("%s.late: %w", pipeline, err)
	}
	return inputs, nil
}

// windowing gives the start of an event's window, from the time and the window of the group's event before.
type windowing func(at, before, beforeStart time.Time) time.Time

func tumbling(size time.Duration) windowing {
	return func(at, _, _ time.Time) time.Time { return at.Truncate(size) }
}

func sessions(at, before, beforeStart time.Time) time.Time {
	if at.Sub(before) < burstGap {
		return beforeStart
	}
	return at
}

func (e *evidence) checkWindows(pipeline, topic string, startOf windowing) error {
	inputs, err := e.inputs(pipeline, topic)
	if err != nil {
		return err
	}
	got, want := map[fields]fields{}, map[fields]fields{}
	add := func(to map[fields]fields, site int, start time.Time, n, value int) {
		window := fields{Site: site, WindowStart: start.UTC()}
		to[window] = fields{Site: site, WindowStart: start.UTC(), N: to[window].N + n, Value: to[window].Value + value}
	}
	for site, events := range inputs[0] {
		var before, start time.Time
		for _, event := range events {
			before, start = event.time, startOf(event.time, before, start)
			add(want, site, start, 1, event.Value)
		}
	}
	rows := e.followed[pipeline]
	for _, r := range rows {
		f := r.fields()
		add(got, f.Site, f.WindowStart, f.N, f.Value)
	}
	if pipeline != "pulse" && len(rows) != len(got) { // only that is flushed on the way
		return fmt.Errorf("%s has %d rows for %d windows", pipeline, len(rows), len(got))
	}
	inOrder := func(a, b fields) int { return cmp.Or(a.WindowStart.Compare(b.WindowStart), a.Site-b.Site) }
	return differ(pipeline, slices.SortedFunc(maps.Values(got), inOrder), slices.SortedFunc(maps.Values(want), inOrder))
}

func (e *evidence) checkPaid() error {
	inputs, err := e.inputs("paid", "orders", "payments")
	if err != nil {
		return err
	}
	var got, want []string
	pair := func(order fields, payment rawText) string {
		return fmt.Sprint(order.At, " ", order.From, " ", order.N, " ", payment)
	}
	for _, r := range e.followed["paid"] {
		f := r.fields()
		got = append(got, pair(f, f.Payment))
	}
	for site, orders := range inputs[0] {
		payments := inputs[1][site]
		for _, order := range orders {
			from := sort.Search(len(payments), func(n int) bool { return payments[n].time.Sub(order.time) >= -joinReach })
			until := sort.Search(len(payments), func(n int) bool { return payments[n].time.Sub(order.time) > joinReach })
			for _, payment := range payments[from:until] {
				want = append(want, pair(order.fields, payment.body))
			}
			if from == until {
				want = append(want, pair(order.fields, "null"))
			}
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	return differ("paid", got, want)
}
