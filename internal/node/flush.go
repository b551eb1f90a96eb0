package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// mustReach refuses a flush, in a hub that is stopped, that would reach a pipeline
// of one of its processors. The hub would run that from the start, and double its rows.
func (ns *namespace) mustReach(p *plan.Plan, names []string) error {
	ofProcessors := func(t log.Topic) bool { return strings.HasPrefix(t.Name, kafkaclient.HiddenPrefix+ns.name+".") }
	if ns.running || ns.cluster != nil || !slices.ContainsFunc(ns.log.Topics(), ofProcessors) {
		return nil
	}
	flushed, err := engine.Flushed(p, names)
	if err != nil {
		return err
	}
	readers, _ := ns.log.Readership()
	for _, reader := range readers.Subscriptions {
		if reader.Group != "" && slices.Contains(flushed, reader.Part) {
			return fmt.Errorf("nothing was flushed, as the hub leaves pipeline %s to a processor: "+
				"start the hub, and flush with --kafka", reader.Part)
		}
	}
	return nil
}
