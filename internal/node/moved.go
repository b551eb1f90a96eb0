package node

import (
	"slices"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service"
)

// checkMoved compares each file whose namespace is new with the stored namespaces that no file has any more.
// It comes before any namespace is made, so that a refusal leaves none behind.
func (n *Node) checkMoved(plans []*plan.Plan) error {
	stored := n.hub.Namespaces()
	for _, name := range stored {
		if slices.ContainsFunc(plans, func(p *plan.Plan) bool { return p.Namespace == name }) {
			continue
		}
		left, err := n.hub.Namespace(name)
		if err != nil {
			return err
		}
		setting, err := left.Setting(service.DefinitionSetting)
		if err != nil {
			return err
		}
		for _, p := range plans {
			if slices.Contains(stored, p.Namespace) {
				continue
			}
			if err := service.CheckMoved(p, name, setting); err != nil {
				return err
			}
		}
	}
	return nil
}
