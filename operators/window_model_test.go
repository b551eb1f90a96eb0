package operators_test

import (
	"cmp"
	"slices"
)

// The naive model of windows. It keeps every event, steps the clock a second at
// a time, and finds each window's events by looking at all of them.

// reading is an event of the model, or with id 0 a flush.
type reading struct {
	id, t int
	k     string
	v     *int
}

// outcome is a window as the model emits it.
type outcome struct {
	k          string
	start, end int
	early      bool
	events     []reading // in time order
}

func modelGroups() []string { return []string{"a", "b", "c"} }

// modelHorizon is after the end of every window.
const modelHorizon = 3000

// windowModel is one kind of window.
type windowModel interface {
	late(e reading, clock int) bool
	arrive(e reading, clock int) []outcome
	// pass moves on from the second before now. A flush does so ahead of the clock.
	pass(now int, flushing bool) []outcome
}

func runModel(m windowModel, inputs []reading, lateness int) (outcomes []outcome, late int) {
	clock := -modelHorizon
	for _, e := range append(slices.Clone(inputs), reading{}) {
		switch {
		case e.id == 0:
			for now := clock + 1; now <= modelHorizon; now++ {
				outcomes = append(outcomes, m.pass(now, true)...)
			}
		case m.late(e, clock):
			late++
		default:
			outcomes = append(outcomes, m.arrive(e, clock)...)
			for ; clock < e.t-lateness; clock++ {
				outcomes = append(outcomes, m.pass(clock+1, false)...)
			}
		}
	}
	return outcomes, late
}

func inTimeOrder(events []reading) []reading {
	return slices.SortedStableFunc(slices.Values(events), func(a, b reading) int { return cmp.Compare(a.t, b.t) })
}

type groupAt struct {
	k     string
	start int
}

// gridModel is tumbling and hopping windows.
type gridModel struct {
	size, every, early, fill int
	open                     map[groupAt][]reading
	opened                   map[groupAt][]int // when; more than once after a flush
	had                      map[groupAt]bool
}

func newGridModel(size, every, early, fill int) *gridModel {
	return &gridModel{size, every, early, fill, map[groupAt][]reading{}, map[groupAt][]int{}, map[groupAt]bool{}}
}

func (m *gridModel) starts(t int) (starts []int) {
	for start := t - m.size + 1; start <= t; start++ {
		if start%m.every == 0 {
			starts = append(starts, start)
		}
	}
	return starts
}

func (m *gridModel) late(e reading, clock int) bool { return m.starts(e.t)[0]+m.size <= clock }

func (m *gridModel) arrive(e reading, clock int) []outcome {
	for _, start := range m.starts(e.t) {
		w := groupAt{e.k, start}
		if m.open[w] == nil {
			m.opened[w] = append(m.opened[w], max(e.t, clock))
		}
		m.open[w], m.had[w] = append(m.open[w], e), true
	}
	return nil
}

func (m *gridModel) pass(now int, flushing bool) (out []outcome) {
	for _, k := range modelGroups() {
		ended := groupAt{k, now - m.size}
		if m.open[ended] != nil || !flushing && m.needsFilling(ended) {
			out = append(out, outcome{k: k, start: ended.start, end: now, events: inTimeOrder(m.open[ended])})
			delete(m.open, ended)
		}
		if m.early > 0 && !flushing && now%m.early == 0 {
			w, before := groupAt{k, m.starts(now)[0]}, func(opened int) bool { return opened < now }
			if m.open[w] == nil {
				m.opened[w] = slices.DeleteFunc(m.opened[w], before)
			} else if slices.ContainsFunc(m.opened[w], before) {
				out = append(out, outcome{k, w.start, w.start + m.size, true, inTimeOrder(m.open[w])})
			}
		}
	}
	return out
}

func (m *gridModel) needsFilling(w groupAt) bool {
	for back := 1; back <= m.fill; back++ {
		if m.had[groupAt{w.k, w.start - back*m.size}] {
			return !m.had[w]
		}
	}
	return false
}

// waitingRoom holds events until the clock has passed them.
type waitingRoom map[int][]reading

func (waitingRoom) late(e reading, clock int) bool { return e.t < clock }

func (r waitingRoom) arrive(e reading, _ int) []outcome {
	r[e.t] = append(r[e.t], e)
	return nil
}

func (r waitingRoom) release(t int) []reading {
	defer delete(r, t)
	return r[t]
}

// sessionModel ends a session early at an event whose v is 0, if until is set.
type sessionModel struct {
	waitingRoom
	gap, longest int
	until        bool
	open         map[string][]reading
	written      map[string]int // an event from before this would change a session that the clock has closed
}

func newSessionModel(gap, longest int, until bool) *sessionModel {
	return &sessionModel{waitingRoom{}, gap, longest, until, map[string][]reading{}, map[string]int{}}
}

func (m *sessionModel) window(events []reading) outcome {
	first, last := events[0], events[len(events)-1]
	return outcome{k: first.k, start: first.t, end: min(last.t+m.gap, first.t+m.longest), events: events}
}

func (m *sessionModel) isLast(e reading) bool { return m.until && e.v != nil && *e.v == 0 }

// late lets an event in from behind the clock if it and its group's open events are one session, which has yet to end.
func (m *sessionModel) late(e reading, clock int) bool {
	if e.t >= clock {
		return false
	}
	events := inTimeOrder(append(slices.Clone(m.open[e.k]), e))
	for i := 1; i < len(events); i++ {
		if m.isLast(events[i-1]) || m.window(events[:i]).end <= events[i].t {
			return true
		}
	}
	until, written := m.written[e.k]
	return written && e.t < until || m.window(events).end <= clock
}

func (m *sessionModel) arrive(e reading, clock int) []outcome {
	if e.t < clock {
		return m.add(e, false)
	}
	return m.waitingRoom.arrive(e, clock)
}

func (m *sessionModel) add(e reading, flushing bool) []outcome {
	m.open[e.k] = inTimeOrder(append(m.open[e.k], e))
	if m.isLast(e) {
		return m.close(e.k, e.t, flushing)
	}
	return nil
}

func (m *sessionModel) close(k string, until int, flushing bool) []outcome {
	defer delete(m.open, k)
	if !flushing {
		m.written[k] = until
	}
	return []outcome{m.window(m.open[k])}
}

func (m *sessionModel) pass(now int, flushing bool) (out []outcome) {
	for _, e := range m.release(now - 1) {
		out = append(out, m.add(e, flushing)...)
	}
	for _, k := range modelGroups() {
		if m.open[k] != nil && m.window(m.open[k]).end == now {
			out = append(out, m.close(k, now, flushing)...)
		}
	}
	return out
}

type slidingModel struct {
	waitingRoom
	size int
	seen []reading
}

func (m *slidingModel) pass(now int, _ bool) (out []outcome) {
	t := now - 1
	fresh := m.release(t)
	m.seen = append(m.seen, fresh...)
	for _, k := range modelGroups() {
		if slices.ContainsFunc(fresh, func(e reading) bool { return e.k == k }) {
			events := slices.DeleteFunc(slices.Clone(m.seen), func(e reading) bool { return e.k != k || e.t <= t-m.size || e.t > t })
			out = append(out, outcome{k: k, start: t - m.size, end: t, events: inTimeOrder(events)})
		}
	}
	return out
}

type countModel struct {
	waitingRoom
	size, forget int
	open         map[string][]reading
	touched      map[string]int
}

func (m *countModel) close(k string) outcome {
	events := m.open[k]
	delete(m.open, k)
	return outcome{k: k, start: events[0].t, end: events[len(events)-1].t, events: events}
}

func (m *countModel) pass(now int, flushing bool) (out []outcome) {
	for _, e := range m.release(now - 1) {
		if last, ok := m.touched[e.k]; !ok || e.t > last {
			m.touched[e.k] = e.t
		}
		if m.open[e.k] = append(m.open[e.k], e); len(m.open[e.k]) == m.size {
			out = append(out, m.close(e.k))
		}
	}
	for _, k := range modelGroups() {
		if m.forget > 0 && !flushing && m.touched[k]+m.forget == now {
			delete(m.open, k)
		}
		if now == modelHorizon && m.open[k] != nil {
			out = append(out, m.close(k))
		}
	}
	if now == modelHorizon {
		slices.SortStableFunc(out, func(a, b outcome) int { return cmp.Compare(a.end, b.end) })
	}
	return out
}
