package service

import (
	"slices"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// readership is that of p, where the parts that do not run here may run beside the hub.
func (ns *Namespace) readership(p *plan.Plan) log.Readership {
	r, here := engine.Readership(p), ns.options.Selected(p)
	for i, s := range r.Subscriptions {
		elsewhere := here != nil && s.Role != string(status.Queue) && !slices.Contains(here, s.Part)
		if elsewhere {
			r.Subscriptions[i].Group = kafkalog.ProgressGroup(ns.options.Name, s.ID)
		}
	}
	return r
}

// changeInputs calls change, and has retention wait for one pipeline to read as p has it. It needs ns.changing.
func (ns *Namespace) changeInputs(p *plan.Plan, pipeline string, change func() error) error {
	next, stored := ns.storage.Membership.Readership()
	if !stored { // age removes nothing until a file has run
		return change()
	}
	isChanged := func(s log.Subscription) bool { return s.Role == string(status.Pipeline) && s.ID == p.IDOf(pipeline) }
	next.Subscriptions = slices.DeleteFunc(slices.Clone(next.Subscriptions), isChanged)
	for _, s := range ns.readership(p).Subscriptions {
		if isChanged(s) {
			next.Subscriptions = append(next.Subscriptions, s)
		}
	}
	return ns.storage.Membership.ChangeReaders(next, change)
}
