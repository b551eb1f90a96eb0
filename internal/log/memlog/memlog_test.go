package memlog

import (
	"errors"
	"testing"
	"time"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/logtest"
)

func TestContract(t *testing.T) {
	logtest.Run(t, func(_ *testing.T, now func() time.Time) (log.Log, func() log.Log) {
		l := New(now)
		return l, func() log.Log { return l }
	})
}

func TestFaultsShowEveryOutcome(t *testing.T) {
	l := New(time.Now)
	l.SetFaults(Faults{Seed: 1, FenceOneIn: 3, LoseAckOneIn: 2})
	type result struct {
		err    error
		stored bool
	}
	seen := map[result]bool{}
	for i := range byte(100) {
		lease, _ := l.Claim("me")
		_, err := l.Commit(log.Commit{Lease: lease, Checkpoint: &log.Checkpoint{Data: []byte{i}}}).Wait()
		c, _ := l.Checkpoint("me")
		seen[result{err, len(c.Data) == 1 && c.Data[0] == i}] = true
		if _, next := l.Commit(log.Commit{Lease: lease}).Wait(); err != nil && !errors.Is(next, log.ErrFenced) {
			t.Fatalf("the commit after %v gave %v", err, next)
		}
	}
	if len(seen) != 4 || seen[result{nil, false}] || seen[result{log.ErrFenced, true}] {
		t.Errorf("the outcomes were %v", seen)
	}
}
