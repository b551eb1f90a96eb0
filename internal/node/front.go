package node

import (
	"context"
	"time"

	"github.com/weir/weir/internal/service/api"
)

// front is a namespace whose topics are on Kafka. It refuses the calls whose state only a hub keeps.
type front struct{ *namespace }

func (ns *namespace) admin() api.Namespace {
	if ns.cluster != nil {
		return front{ns}
	}
	return ns
}

func needsHub(what, instead string) error {
	return api.Errorf(api.Invalid, "%s needs a hub, and these topics are on Kafka. %s", what, instead)
}

func errNoGroups() error {
	return needsHub("a consumer group of the HTTP API", "Use a Kafka client's group, or read from offsets that you keep")
}

func errNoQueues() error { return needsHub("a queue", "Use a Kafka client's group") }

func (front) Groups(context.Context) ([]api.Group, error) { return []api.Group{}, nil }

func (front) Group(context.Context, api.Subscription) (api.Group, error) {
	return api.Group{}, errNoGroups()
}

func (front) Join(context.Context, api.Subscription, api.Join) (api.Assignment, error) {
	return api.Assignment{}, errNoGroups()
}

func (front) Heartbeat(context.Context, api.Subscription, string) (api.Assignment, error) {
	return api.Assignment{}, errNoGroups()
}

func (front) Checkpoint(context.Context, api.Subscription, api.Checkpoint) error {
	return errNoGroups()
}

func (front) Leave(context.Context, api.Subscription, string) error { return errNoGroups() }

func (front) ResetGroup(context.Context, api.Subscription, api.Reset) error { return errNoGroups() }

func (front) DeleteGroup(context.Context, string) error { return errNoGroups() }

func (front) Queue(context.Context, string) (api.Queue, error) { return api.Queue{}, errNoQueues() }

func (front) Receive(context.Context, string, int, time.Duration) ([]api.Delivery, error) {
	return nil, errNoQueues()
}

func (front) Settle(context.Context, string, api.Verb, api.Settle) (api.Settled, error) {
	return api.Settled{}, errNoQueues()
}
