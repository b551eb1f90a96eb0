package node

import "time"

// usageInterval is how much metering a crash can lose.
const usageInterval = 10 * time.Second

// saveUsage runs until the node stops.
func (n *Node) saveUsage() {
	for {
		select {
		case <-n.calls.Closing().Done():
			return
		case <-time.After(usageInterval):
		}
		for _, ns := range n.hosted {
			if err := ns.access.SaveUsage(); err != nil {
				n.options.Logger.Warn("cannot store the usage meters", "namespace", ns.name, "cause", err)
			}
		}
	}
}
