package chain

import (
	"bytes"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/engine/internal/work"
)

// timers is a flow.Timers on one of the store's queues.
type timers struct {
	*state.Queue
	stage *stage
	on    flow.Trigger
	fire  func(at event.Time, key []byte)
}

func (t *timers) Set(at event.Time, key []byte) {
	t.Push(at, key, nil)
	t.stage.expect(at)
}

func (t *timers) Peek() (event.Time, []byte, bool) {
	at, key, _, ok := t.Queue.Peek()
	return at, key, ok
}

// expect notes a new timer or held row.
func (s *stage) expect(at event.Time) {
	if at <= s.reach {
		s.chain.settled = false
	}
}

// moveTo sets the stage's clocks. Only a judge can go back from where silence had taken time.
func (s *stage) moveTo(now clock.Reading) {
	if now.Passed > now.Clock {
		s.saved.Passed = max(s.saved.Passed, now.Passed)
	}
	s.saved.Clock = max(s.saved.Clock, now.Clock)
	if s.judge == nil {
		s.saved.Clock = s.furthest()
	}
	s.reach = max(s.saved.Clock, now.Passed)
}

// furthest is the latest time to which events or silence have ever taken the stage.
func (s *stage) furthest() event.Time { return max(s.saved.Clock, s.saved.Passed) }

// silenceTrigger is that of the timers which silence fires.
func (s *stage) silenceTrigger() flow.Trigger {
	if s.judge == nil {
		return flow.OnClock
	}
	return flow.OnSilence
}

func (s *stage) isDue() bool {
	silent := s.reach > s.saved.Clock
	return s.nextDue(flow.OnClock) <= s.saved.Clock || silent && s.nextDue(flow.OnSilence) <= s.reach
}

// nextDue is the time at which the first held row, or timer with this trigger, is released.
// A row waits until time has passed it, since more of its time may still come.
func (s *stage) nextDue(on flow.Trigger) event.Time {
	due := event.MaxTime
	if s.held != nil {
		due = s.held.next().Add(1)
	}
	for _, t := range s.timers {
		if t.on&on != 0 {
			due = min(due, t.Next())
		}
	}
	return due
}

// release hands the operator its due timers and held rows, in time order.
func (s *stage) release(flush bool) error {
	defer func() { s.flushing = false }()
	for {
		timer, at, key := s.firstTimer(flush)
		switch {
		case s.rowComesFirst(timer != nil, at, flush):
			if err := s.releaseRow(); err != nil {
				return err
			}
		case timer != nil:
			timer.Pop()
			s.chain.releasing = Due{At: at, Timer: key}
			s.now, s.flushing = at, at > s.saved.Clock || timer.on&flow.OnClock == 0
			if err := timer.call(at, key); err != nil {
				s.scratch.Start(at)
				s.Fail(s.scratch, err)
			}
		default:
			return nil
		}
		if err := s.chain.host.Pause(); err != nil {
			return err
		}
	}
}

func (s *stage) firstTimer(flush bool) (first *timers, firstAt event.Time, firstKey []byte) {
	for _, t := range s.timers {
		if !t.isDue(flush) {
			continue
		}
		at, key, ok := t.Peek()
		earlier := at < firstAt || at == firstAt && bytes.Compare(key, firstKey) < 0
		if ok && (first == nil || earlier) {
			first, firstAt, firstKey = t, at, key
		}
	}
	return first, firstAt, firstKey
}

func (t *timers) isDue(flush bool) bool {
	byFlush := flush && t.on&flow.OnFlush != 0
	byClock := t.on&flow.OnClock != 0 && t.Next() <= t.stage.saved.Clock
	bySilence := t.on&flow.OnSilence != 0 && t.Next() <= t.stage.reach
	return byFlush || byClock || bySilence
}

func (s *stage) rowComesFirst(timerDue bool, timerAt event.Time, flush bool) bool {
	if s.held == nil {
		return false
	}
	at := s.held.next()
	due := at != event.MaxTime && (flush || at < s.reach)
	return due && (!timerDue || at < timerAt)
}

func (t *timers) call(at event.Time, key []byte) (err error) {
	defer work.Catch(&err)
	t.fire(at, key)
	return nil
}

// waiting counts what a flush would release, and gives the clock that the first of it waits for.
func (s *stage) waiting() (count int64, until event.Time) {
	until = event.MaxTime
	if s.held != nil {
		count, until = s.held.stored.Len(), s.held.stored.Next()
	}
	for _, t := range s.timers {
		if t.on&^flow.OnSilence == flow.OnClock|flow.OnFlush {
			count, until = count+t.Len(), min(until, t.Next())
		}
	}
	if count == 0 {
		return 0, 0
	}
	return count, until
}
