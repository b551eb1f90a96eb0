package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/weir/weir/internal/service/api"
)

func groupPath(s api.Subscription) string {
	return topicPath(s.Topic) + "/groups/" + url.PathEscape(s.Group)
}

func memberPath(s api.Subscription, member string) string {
	return groupPath(s) + "/members/" + url.PathEscape(member)
}

// Groups implements [api.Groups].
func (c *Client) Groups(ctx context.Context) ([]api.Group, error) {
	return fetch[[]api.Group](ctx, c, request{method: http.MethodGet, path: "/groups"})
}

// Group implements [api.Groups].
func (c *Client) Group(ctx context.Context, in api.Subscription) (api.Group, error) {
	return fetch[api.Group](ctx, c, request{method: http.MethodGet, path: groupPath(in)})
}

// Join implements [api.Groups].
func (c *Client) Join(ctx context.Context, in api.Subscription, r api.Join) (api.Assignment, error) {
	return fetch[api.Assignment](ctx, c, request{method: http.MethodPost, path: groupPath(in) + "/members", json: r})
}

// Heartbeat implements [api.Groups].
func (c *Client) Heartbeat(ctx context.Context, in api.Subscription, member string) (api.Assignment, error) {
	return fetch[api.Assignment](ctx, c, request{
		method: http.MethodPost, path: memberPath(in, member) + "/heartbeat", json: struct{}{},
	})
}

// Checkpoint implements [api.Groups].
func (c *Client) Checkpoint(ctx context.Context, in api.Subscription, checkpoint api.Checkpoint) error {
	return c.call(ctx, request{method: http.MethodPost, path: groupPath(in) + "/checkpoint", json: checkpoint}, nil)
}

// Leave implements [api.Groups].
func (c *Client) Leave(ctx context.Context, in api.Subscription, member string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: memberPath(in, member), json: struct{}{}}, nil)
}

// ResetGroup implements [api.Groups].
func (c *Client) ResetGroup(ctx context.Context, in api.Subscription, to api.Reset) error {
	return c.call(ctx, request{method: http.MethodPost, path: groupPath(in) + "/reset", json: to}, nil)
}

// DeleteGroup implements [api.Groups].
func (c *Client) DeleteGroup(ctx context.Context, name string) error {
	path := "/groups/" + url.PathEscape(name)
	return c.call(ctx, request{method: http.MethodDelete, path: path, json: struct{}{}}, nil)
}
