package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/weir/weir/internal/access"
)

func revokedPath(topic, publisher string) string {
	return topicPath(topic) + "/revoked/" + url.PathEscape(publisher)
}

// Usage implements [api.Monitor].
func (c *Client) Usage(ctx context.Context) (access.Usage, error) {
	return fetch[access.Usage](ctx, c, request{method: http.MethodGet, path: "/usage"})
}

// Revoke implements [api.Publishers].
func (c *Client) Revoke(ctx context.Context, topic, publisher string) error {
	return c.call(ctx, request{method: http.MethodPut, path: revokedPath(topic, publisher), json: struct{}{}}, nil)
}

// Resume implements [api.Publishers].
func (c *Client) Resume(ctx context.Context, topic, publisher string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: revokedPath(topic, publisher), json: struct{}{}}, nil)
}

// Revoked implements [api.Publishers].
func (c *Client) Revoked(ctx context.Context, topic string) ([]string, error) {
	return fetch[[]string](ctx, c, request{method: http.MethodGet, path: topicPath(topic) + "/revoked"})
}
