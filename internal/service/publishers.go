package service

import (
	"context"

	"github.com/weir/weir/internal/access"
)

// Usage implements [api.Monitor].
func (ns *Namespace) Usage(ctx context.Context) (usage access.Usage, err error) {
	err = ns.withStore(ctx, func() error {
		usage = ns.access.Usage()
		return nil
	})
	return usage, err
}

// Revoke implements [api.Publishers].
func (ns *Namespace) Revoke(ctx context.Context, topic, publisher string) error {
	return ns.withTopic(ctx, topic, func(topic string) error { return ns.access.Revoke(topic, publisher) })
}

// Resume implements [api.Publishers].
func (ns *Namespace) Resume(ctx context.Context, topic, publisher string) error {
	return ns.withTopic(ctx, topic, func(topic string) error { return ns.access.Resume(topic, publisher) })
}

// Revoked implements [api.Publishers].
func (ns *Namespace) Revoked(ctx context.Context, topic string) (names []string, err error) {
	err = ns.withTopic(ctx, topic, func(topic string) error {
		names = ns.access.Revoked(topic)
		return nil
	})
	return names, err
}
