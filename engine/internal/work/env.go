package work

import (
	"io"
	"log/slog"
	"time"

	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/engine/internal/supply"
	"github.com/weir/weir/internal/log"
)

// Env is what all the parts of a namespace share.
type Env struct {
	Log    log.Log
	Budget *state.Budget
	Logger *slog.Logger
	Late   *LateLog
	Stdin  io.Reader
	Stdout io.Writer
	// GaveUp is told of a part that has stopped for good.
	GaveUp func(error)
	// Upstream is the sources and pipelines that run beside a part.
	Upstream *supply.Upstream
	// Now is the wall clock.
	Now func() time.Time
	// Virtual says that Now moves only when a test says so. Silence is then
	// looked at only on request, and no event is too old or too new for a clock.
	Virtual bool
}
