package node

import (
	"context"
	"time"

	"github.com/weir/weir/internal/admin"
)

// front is a namespace whose topics are on Kafka. It refuses the calls whose state only a hub keeps.
type front struct{ *namespace }

func (ns *namespace) admin() admin.Admin {
	if ns.cluster != nil {
		return front{ns}
	}
	return ns
}

func needsHub(what, instead string) error {
	return admin.Errorf(admin.Invalid, "%s needs a hub, and these topics are on Kafka. %s", what, instead)
}

func errNoGroups() error {
	return needsHub("a consumer group of the HTTP API", "Use a Kafka client's group, or read from offsets that you keep")
}

func errNoQueues() error { return needsHub("a queue", "Use a Kafka client's group") }

func (front) Groups(context.Context) ([]admin.Group, error) { return []admin.Group{}, nil }

func (front) Group(context.Context, admin.Subscription) (admin.Group, error) {
	return admin.Group{}, errNoGroups()
}

func (front) Join(context.Context, admin.Subscription, admin.Join) (admin.Assignment, error) {
	return admin.Assignment{}, errNoGroups()
}

func (front) Heartbeat(context.Context, admin.Subscription, string) (admin.Assignment, error) {
	return admin.Assignment{}, errNoGroups()
}

func (front) Checkpoint(context.Context, admin.Subscription, admin.Checkpoint) error {
	return errNoGroups()
}

func (front) Leave(context.Context, admin.Subscription, string) error { return errNoGroups() }

func (front) ResetGroup(context.Context, admin.Subscription, admin.Reset) error { return errNoGroups() }

func (front) DeleteGroup(context.Context, string) error { return errNoGroups() }

func (front) Queue(context.Context, string) (admin.Queue, error) { return admin.Queue{}, errNoQueues() }

func (front) Receive(context.Context, string, int, time.Duration) ([]admin.Delivery, error) {
	return nil, errNoQueues()
}

func (front) Settle(context.Context, string, admin.Verb, admin.Settle) (admin.Settled, error) {
	return admin.Settled{}, errNoQueues()
}
