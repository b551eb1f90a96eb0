package api

import "context"

// Publishers revokes and resumes the named senders of a topic.
type Publishers interface {
	// Revoke is a [Conflict] for a publisher who is revoked already.
	Revoke(ctx context.Context, topic, publisher string) error
	Resume(ctx context.Context, topic, publisher string) error
	Revoked(ctx context.Context, topic string) ([]string, error)
}
