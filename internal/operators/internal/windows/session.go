package windows

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/operators/internal/pack"
)

// Session windows hold rows that are less than Gap apart. As rows come in time
// order, a group has one session at a time and none ever merge.
type Session struct {
	Gap   time.Duration
	Max   time.Duration // 0 for any length
	Until flow.Expr     // holds for a session's last row; may be nil
}

// Stage implements [Window].
func (w Session) Stage(job Job) flow.Stage {
	state := "session " + Spell(w.Gap)
	if w.Max > 0 {
		state += " max " + Spell(w.Max)
	}
	if w.Until != nil {
		state += " until " + w.Until.String()
	}
	return flow.Stage{State: state, InTimeOrder: true, Open: func(env flow.Env) flow.Operator {
		s := &sessions{Session: w, runner: newRunner(env, job)}
		s.open = env.Table("sessions", func() flow.Cell { return &session{pane: s.newPane()} })
		s.ends = env.Timers("ends", flow.OnClock|flow.OnFlush, s.wake)
		return s
	}}
}

type sessions struct {
	Session
	runner
	open flow.Table  // by group
	ends flow.Timers // by group
}

// session is an open window. Rows do not move its timer: when that fires too
// soon it is set again, which keeps a busy session from costing a timer a row.
type session struct {
	first, last event.Time
	timer       event.Time // any other was left by an earlier session
	pane        Pane
}

func (s *sessions) Process(row *event.Row) (err error) {
	if !fits(row.Time, s.Gap) {
		return errOutOfTime
	}
	var isLast bool
	if s.Until != nil {
		if isLast, err = s.Until.Holds(row); err != nil {
			return err
		}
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
	}
	current.last = max(current.last, row.Time)
	switch {
	case isLast:
		s.close(current, s.group)
	case made:
		current.timer = s.end(current)
		s.ends.Set(current.timer, s.group)
	}
	return nil
}

func (s *sessions) end(current *session) event.Time {
	if s.Max > 0 {
		return min(current.last.Add(s.Gap), current.first.Add(s.Max))
	}
	return current.last.Add(s.Gap)
}

func (s *sessions) wake(now event.Time, group []byte) {
	current, ok := s.open.Get(group).(*session)
	if !ok || current.timer != now {
		return
	}
	end := s.end(current)
	if end <= now {
		s.close(current, group)
		return
	}
	cell, _ := s.open.Edit(group)
	cell.(*session).timer = end
	s.ends.Set(end, group)
}

func (s *sessions) close(current *session, group []byte) {
	pane := current.pane
	s.emit(pane, halfOpen(group, current.first, s.end(current)))
	s.open.Delete(group)
	s.release(pane)
}

func (s *sessions) Inspect(yield func(*event.Row) bool) {
	s.open.Each(func(group []byte, cell flow.Cell) bool {
		current := cell.(*session)
		return s.show(halfOpen(group, current.first, s.end(current)), yield, current.pane)
	})
}

func (s *session) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Time(s.first)
	w.Int(int64(s.last - s.first))
	w.Int(int64(s.timer - s.first))
	err := w.Nested(s.pane)
	return w, err
}

func (s *session) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	s.first = r.Time()
	s.last, s.timer = s.first+event.Time(r.Int()), s.first+event.Time(r.Int())
	r.Nested(s.pane)
	return r.Done()
}
