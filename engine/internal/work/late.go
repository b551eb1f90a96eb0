package work

import (
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/internal/wake"
)

const (
	// The pause between two counts of a pipeline's late events doubles from firstLatePause.
	firstLatePause, maxLatePause = 10 * time.Second, 10 * time.Minute

	lateRemedy = `give a longer "lateness" to the input topic, or to the pipeline if it has its own`
)

// LateLog logs a pipeline's first late event, and from then on how many more there were. A nil one logs nothing.
type LateLog struct {
	logger *slog.Logger

	mu        sync.Mutex
	pipelines map[string]*lateCount
}

type lateCount struct {
	untold int64
	told   int         // how many counts have been logged
	timer  *time.Timer // set while untold is above 0
}

// NewLateLog makes one for all the pipelines and lanes of a namespace.
func NewLateLog(logger *slog.Logger) *LateLog {
	return &LateLog{logger: logger, pipelines: map[string]*lateCount{}}
}

// Late is the late events of one commit, with the note on the first.
type Late struct {
	Count          int64
	Origin, Reason string
}

// Add takes late events once they have been committed, so that none is counted twice.
func (l *LateLog) Add(pipeline string, late Late) {
	if l == nil || late.Count == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	count := l.pipelines[pipeline]
	if count == nil {
		l.logger.Warn("an event came too late, and was set aside in "+pipeline+".late",
			"pipeline", pipeline, "event", late.Origin, "reason", late.Reason, "remedy", lateRemedy)
		count = &lateCount{untold: -1}
		l.pipelines[pipeline] = count
	}
	count.untold += late.Count
	if count.untold > 0 && count.timer == nil {
		count.timer = time.AfterFunc(wake.Backoff(firstLatePause, maxLatePause, count.told), func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.tell(pipeline, count)
		})
	}
}

// Flush logs the counts that are yet to be, as at a stop.
func (l *LateLog) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for pipeline, count := range l.pipelines {
		l.tell(pipeline, count)
	}
}

func (l *LateLog) tell(pipeline string, count *lateCount) {
	if count.untold == 0 {
		return
	}
	l.logger.Warn("more events came too late", "pipeline", pipeline, "events", count.untold, "remedy", lateRemedy)
	count.timer.Stop()
	*count = lateCount{told: count.told + 1}
}
