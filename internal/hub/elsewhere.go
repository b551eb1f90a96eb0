package hub

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// Time gives the time of a Start that AtTime made.
func (s Start) Time() (at event.Time, is bool) { return s.time, s.kind == startTime }

// Within gives the offset of any other Start in a partition that is kept elsewhere.
func (s Start) Within(e log.Extent) int64 {
	switch s.kind {
	case startLatest:
		return e.Written
	case startOffset:
		return min(max(s.offset, 0), e.Written)
	default:
		return e.First
	}
}
