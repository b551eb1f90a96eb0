package node

import (
	"errors"
	"slices"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// expectReaders protects the namespaces in which a file has run that did not store its readers.
func expectReaders(h *hub.Hub) error {
	for _, name := range h.Namespaces() {
		namespace, err := h.Namespace(name)
		if err != nil {
			return err
		}
		definition, err := namespace.Setting(storedSetting)
		if definition != nil || err != nil { // whoever needs the definition reports its damage
			namespace.ExpectReadership()
		}
	}
	return nil
}

// readership is that of p, where the parts that do not run here may run beside the hub.
func (ns *namespace) readership(p *plan.Plan) log.Readership {
	r, here := engine.Readership(p), ns.choices.parts(p)
	for i, s := range r.Subscriptions {
		elsewhere := here != nil && s.Role != string(status.Queue) && !slices.Contains(here, s.Part)
		if elsewhere {
			r.Subscriptions[i].Group = kafkalog.ProgressGroup(ns.name, s.ID)
		}
	}
	return r
}

// changeReaders has retention wait for both the old readers and the next while
// change runs, since that may shorten a retention. It needs ns.changing.
func (ns *namespace) changeReaders(next log.Readership, change func() error) error {
	if ns.cluster != nil {
		return change()
	}
	old, stored := ns.log.Readership()
	if err := ns.log.SetReadership(next.With(old)); err != nil {
		return err
	}
	err := change()
	if err != nil && stored {
		next = old
	}
	return errors.Join(err, ns.log.SetReadership(next))
}

// changeInputs is changeReaders for one pipeline, which is to read as p has it.
func (ns *namespace) changeInputs(p *plan.Plan, pipeline string, change func() error) error {
	next, stored := ns.log.Readership()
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
	return ns.changeReaders(next, change)
}
