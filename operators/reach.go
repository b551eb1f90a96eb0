package operators

import (
	"math"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/operators/internal/windows"
)

// reach is a distance in time that may be boundless.
type reach time.Duration

const boundless reach = math.MaxInt64

// ahead is the last time within reach of t.
func (r reach) ahead(t event.Time) event.Time {
	if r == boundless {
		return event.MaxTime
	}
	return t.Add(time.Duration(r))
}

// behind is the first time within reach of t.
func (r reach) behind(t event.Time) event.Time {
	if r == boundless {
		return event.MinTime
	}
	return t.Add(-time.Duration(r))
}

// past is the first time beyond reach of t. Timers fire before the rows of
// their instant, so this is the time for one that must let those at the bound count.
func (r reach) past(t event.Time) event.Time { return r.ahead(t).Add(1) }

func (r reach) String() string {
	if r == boundless {
		return "forever"
	}
	return windows.FormatDuration(time.Duration(r))
}
