package task

import (
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Subscriptions lists the topics that p reads, hidden ones included.
func Subscriptions(p *plan.Pipeline) (all []log.Subscription) {
	for _, f := range feeds(p) {
		latest := f.kind == redriven || p.StartLatest && f.kind != tableEvents
		all = append(all, log.Subscription{Role: string(status.Pipeline), Part: p.Name, ID: p.ID, Topic: f.topic, Latest: latest})
	}
	return all
}
