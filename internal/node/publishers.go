package node

import (
	"context"
	"time"

	"github.com/weir/weir/internal/access"
)

// usageInterval is how much metering a crash can lose.
const usageInterval = 10 * time.Second

func (ns *namespace) Usage(ctx context.Context) (usage access.Usage, err error) {
	err = ns.within(ctx, func() error {
		usage = ns.access.Usage()
		return nil
	})
	return usage, err
}

func (ns *namespace) Revoke(ctx context.Context, topic, publisher string) error {
	return ns.inTopic(ctx, topic, func(topic string) error { return ns.access.Revoke(topic, publisher) })
}

func (ns *namespace) Resume(ctx context.Context, topic, publisher string) error {
	return ns.inTopic(ctx, topic, func(topic string) error { return ns.access.Resume(topic, publisher) })
}

func (ns *namespace) Revoked(ctx context.Context, topic string) (names []string, err error) {
	err = ns.inTopic(ctx, topic, func(topic string) error {
		names = ns.access.Revoked(topic)
		return nil
	})
	return names, err
}

// saveUsage runs until the node leaves.
func (n *Node) saveUsage() {
	for {
		select {
		case <-n.leaving.Done():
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
