package service

import (
	"context"

	"github.com/weir/weir/internal/access"
)

func (ns *Namespace) Usage(ctx context.Context) (usage access.Usage, err error) {
	err = ns.withStore(ctx, func() error {
		usage = ns.access.Usage()
		return nil
	})
	return usage, err
}

func (ns *Namespace) Revoke(ctx context.Context, topic, publisher string) error {
	return ns.withTopic(ctx, topic, func(topic string) error { return ns.access.Revoke(topic, publisher) })
}

func (ns *Namespace) Resume(ctx context.Context, topic, publisher string) error {
	return ns.withTopic(ctx, topic, func(topic string) error { return ns.access.Resume(topic, publisher) })
}

func (ns *Namespace) Revoked(ctx context.Context, topic string) (names []string, err error) {
	err = ns.withTopic(ctx, topic, func(topic string) error {
		names = ns.access.Revoked(topic)
		return nil
	})
	return names, err
}
