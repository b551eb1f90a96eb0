package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/weir/weir/internal/service/api"
)

func queuePath(name string) string { return "/queues/" + url.PathEscape(name) }

// Queues implements [api.Queues].
func (c *Client) Queues(ctx context.Context) ([]api.Queue, error) {
	return fetch[[]api.Queue](ctx, c, request{method: http.MethodGet, path: "/queues"})
}

// Queue implements [api.Queues].
func (c *Client) Queue(ctx context.Context, name string) (api.Queue, error) {
	return fetch[api.Queue](ctx, c, request{method: http.MethodGet, path: queuePath(name)})
}

// Receive implements [api.Queues].
func (c *Client) Receive(ctx context.Context, queue string, limit int, wait time.Duration) ([]api.Delivery, error) {
	query := url.Values{"max": {strconv.Itoa(limit)}, "wait": {wait.String()}}
	received, err := fetch[api.Received](ctx, c, request{
		method: http.MethodPost, path: queuePath(queue) + "/receive", query: query, json: struct{}{},
	})
	return received.Events, err
}

// Settle implements [api.Queues].
func (c *Client) Settle(ctx context.Context, queue string, how api.Verb, r api.Settle) (api.Settled, error) {
	return fetch[api.Settled](ctx, c, request{
		method: http.MethodPost, path: fmt.Sprintf("%s/%s", queuePath(queue), how), json: r,
	})
}
