package windows

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/expiry"
	"github.com/weir/weir/operators/internal/pack"
)

// leastRemembered is how long after its end a session is remembered, unless its gap is longer.
const leastRemembered = time.Hour

// Session windows hold rows that are less than Gap apart. A group has one
// session at a time and none ever merge: rows come in time order, and one from
// behind the clock is taken only if it joins the open session, or begins one
// that has yet to end.
type Session struct {
	Gap   time.Duration
	Max   time.Duration // 0 for any length
	Until flow.Expr     // holds for a session's last row; may be nil
}

// Stage implements [Window].
func (w Session) Stage(job Job) flow.Stage {
	state := "session " + FormatDuration(w.Gap)
	if w.Max > 0 {
		state += " max " + FormatDuration(w.Max)
	}
	if w.Until != nil {
		state += " until " + w.Until.String()
	}
	return flow.Stage{
		State:       state,
		InTimeOrder: true,
		Late:        func(_, _ event.Time) bool { return false }, // that depends on the group: see sessionOperator.Late
		Open: func(env flow.Env) flow.Operator {
			s := &sessionOperator{window: w, runner: newRunner(env, job)}
			s.open = env.Table("sessions", func() flow.Cell { return &session{pane: s.newPane()} })
			s.ends = env.Timers("ends", expiry.OnEnd, s.wake)
			s.emitted = expiry.TrackEmitted(env, w.remembered())
			return s
		},
	}
}

func (w Session) remembered() time.Duration { return max(w.Gap, leastRemembered) }

type sessionOperator struct {
	window Session
	runner
	open flow.Table  // by group
	ends flow.Timers // by group
}

// session is an open window. Rows do not move its timer: when that fires too
// soon it is set again, which keeps a busy session from costing a timer a row.
type session struct {
	first, last event.Time
	timer       event.Time // any other was left by an earlier session
	floor       event.Time // a row from before this may belong to an earlier session
	pane        Pane
}

// Late implements [flow.Judge].
func (s *sessionOperator) Late(row *event.Row, _ bool) bool {
	if !s.readGroup(row) {
		return false
	}
	at := row.Time
	current, isOpen := s.open.Get(s.group).(*session)
	if !isOpen {
		return at < s.floor() || s.end(at, at) <= s.env.Clock()
	}
	if at >= current.last {
		return false
	}
	if isLast, _ := s.isLast(row); isLast { // it would cut the session in two
		return true
	}
	if at >= current.first {
		return false
	}
	joins := at >= current.floor && at.Add(s.window.Gap) > current.first
	return !joins || s.end(at, current.last) <= max(current.last, s.env.Clock())
}

// floor gives the time back to which a session may grow if the current group begins it now.
func (s *sessionOperator) floor() event.Time {
	return max(s.emitted.Until(s.group), s.env.Clock().Add(-s.window.remembered()))
}

func (s *sessionOperator) isLast(row *event.Row) (bool, error) {
	if s.window.Until == nil {
		return false, nil
	}
	return s.window.Until.Holds(row)
}

func (s *sessionOperator) Process(row *event.Row) error {
	if !fits(row.Time, s.window.Gap) {
		return errOutOfTime
	}
	isLast, err := s.isLast(row)
	if err != nil {
		return err
	}
	if err := s.read(row); err != nil {
		return err
	}
	cell, made := s.open.Edit(s.group)
	current := cell.(*session)
	if err := add(current.pane, s.open, s.group, made); err != nil {
		return err
	}
	if made {
		current.first, current.last = row.Time, row.Time
		current.timer, current.floor = event.MaxTime, s.floor()
	}
	current.first, current.last = min(current.first, row.Time), max(current.last, row.Time)
	if isLast {
		s.close(current, s.group, row.Time)
	} else if end := s.end(current.first, current.last); end < current.timer {
		current.timer = end
		s.ends.Set(end, s.group)
	}
	return nil
}

// end gives the end of a session with these first and last rows.
func (s *sessionOperator) end(first, last event.Time) event.Time {
	if s.window.Max > 0 {
		return min(last.Add(s.window.Gap), first.Add(s.window.Max))
	}
	return last.Add(s.window.Gap)
}

func (s *sessionOperator) span(current *session, group []byte) Span {
	return halfOpen(group, current.first, s.end(current.first, current.last))
}

func (s *sessionOperator) wake(now event.Time, group []byte) {
	current, ok := s.open.Get(group).(*session)
	if !ok || current.timer != now {
		return
	}
	end := s.end(current.first, current.last)
	if end <= now {
		s.close(current, group, end)
		return
	}
	cell, _ := s.open.Edit(group)
	cell.(*session).timer = end
	s.ends.Set(end, group)
}

// close emits a session. A row from before until would have changed it.
func (s *sessionOperator) close(current *session, group []byte, until event.Time) {
	pane := current.pane
	s.emit(pane, s.span(current, group))
	flushed := s.env.Flushing() && !flow.Silent(s.env)
	if !flushed { // after a flush, a later event may open the session again
		s.emitted.Note(group, until)
	}
	s.open.Delete(group)
	s.release(pane)
}

func (s *sessionOperator) Inspect(yield func(*event.Row) bool) {
	s.open.Each(func(group []byte, cell flow.Cell) bool {
		current := cell.(*session)
		return s.show(s.span(current, group), yield, current.pane)
	})
}

func (s *session) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Time(s.first)
	w.Int(int64(s.last - s.first))
	w.Int(int64(s.timer - s.first))
	err := w.Nested(s.pane)
	w.Int(int64(s.first - s.floor))
	return w, err
}

func (s *session) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	s.first = r.Time()
	s.last, s.timer = s.first+event.Time(r.Int()), s.first+event.Time(r.Int())
	r.Nested(s.pane)
	s.floor = s.first
	if r.More() { // store format 1 has no floor
		s.floor -= event.Time(r.Int())
	}
	return r.Done()
}
