package connect

import (
	"time"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/wake"
)

const (
	firstBacklogPause, longestBacklogPause = time.Millisecond, 100 * time.Millisecond
	// A source that is faster than its readers waits often. Only a long wait is trouble.
	backlogPatience = 2 * time.Second
)

// awaitReaders holds a source while its readers are a whole retention_size behind.
// One that is told to stop may store what it has read.
func (s *Source) awaitReaders(stopping <-chan struct{}) {
	paced, isPaced := s.env.Log.(log.Paced)
	if !isPaced {
		return
	}
	began, told := time.Now(), false
	for pauses := 0; ; pauses++ {
		backlog := paced.Backlog(s.Plan.To.Name)
		if backlog == nil {
			return
		}
		if !told && time.Since(began) > backlogPatience {
			s.env.Logger.Warn("waiting for readers", "cause", backlog)
			told = true
		}
		if told {
			s.Troubled(backlog)
		}
		select {
		case <-stopping:
			return
		case <-time.After(wake.Backoff(firstBacklogPause, longestBacklogPause, pauses)):
		}
	}
}
