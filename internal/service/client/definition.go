package client

import (
	"context"
	"net/http"

	"github.com/weir/weir/internal/service/api"
)

// Graph implements [api.Definitions].
func (c *Client) Graph(ctx context.Context) ([]api.Link, error) {
	return fetch[[]api.Link](ctx, c, request{method: http.MethodGet, path: "/graph"})
}

// Pipeline implements [api.Definitions].
func (c *Client) Pipeline(ctx context.Context, name string) (api.Pipeline, error) {
	return fetch[api.Pipeline](ctx, c, request{method: http.MethodGet, path: pipelinePath(name)})
}

// Check implements [api.Definitions].
func (c *Client) Check(ctx context.Context, pipeline string, revised api.Revision) (api.Checked, error) {
	return fetch[api.Checked](ctx, c, request{
		method: http.MethodPost, path: pipelinePath(pipeline) + "/check", json: revised,
	})
}
