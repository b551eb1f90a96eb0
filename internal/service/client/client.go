// Package client asks a namespace in another process, over the HTTP API.
package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

// Client is an [api.Namespace] that speaks the HTTP API.
//
// A request holds its body back until the server asks for it, and no handler
// changes anything before it has read the body. So if a server goes away before
// asking, the request surely had no effect, and the error is [api.Unavailable].
type Client struct {
	http      *http.Client
	base      string
	namespace string
}

// New speaks to the API at base, as in "http://host:8080". An empty
// namespace leaves the choice to the server.
func New(base, namespace string, transport http.RoundTripper) *Client {
	return &Client{&http.Client{Transport: transport}, base + "/api/v1", namespace}
}

// NewLocal speaks to whoever answers dial, anew for each request.
func NewLocal(namespace string, dial func(context.Context) (net.Conn, error)) *Client {
	return New("http://weir", namespace, &http.Transport{
		DialContext:           func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableKeepAlives:     true,
		DisableCompression:    true,
		ExpectContinueTimeout: 24 * time.Hour,
	})
}

// Topics implements [api.Topics].
func (c *Client) Topics(ctx context.Context) ([]api.Topic, error) {
	return fetch[[]api.Topic](ctx, c, request{method: http.MethodGet, path: "/topics"})
}

// Topic implements [api.Topics].
func (c *Client) Topic(ctx context.Context, name string) (api.Topic, error) {
	return fetch[api.Topic](ctx, c, request{method: http.MethodGet, path: topicPath(name)})
}

// CreateTopic implements [api.Topics].
func (c *Client) CreateTopic(ctx context.Context, topic api.NewTopic) error {
	return c.call(ctx, request{method: http.MethodPost, path: "/topics", json: topic}, nil)
}

// DeleteTopic implements [api.Topics].
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: topicPath(name), json: struct{}{}}, nil)
}

// Publish implements [api.Writer].
func (c *Client) Publish(ctx context.Context, topic string, events []event.Event) (api.Receipt, error) {
	return c.PublishWith(ctx, topic, events, api.PublishOptions{})
}

// PublishWith implements [api.Writer].
func (c *Client) PublishWith(
	ctx context.Context, topic string, events []event.Event, o api.PublishOptions,
) (receipt api.Receipt, err error) {
	r := request{
		idempotencyKey: o.IdempotencyKey, method: http.MethodPost, path: topicPath(topic) + "/events",
		query: url.Values{"meta": {"true"}},
	}
	for i := range events {
		r.lines = api.AppendOutgoing(r.lines, &events[i])
	}
	err = c.call(ctx, r, &receipt)
	return receipt, err
}

// Status implements [api.Monitor].
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return fetch[api.Status](ctx, c, request{method: http.MethodGet, path: "/status"})
}

// Verify has the hub check its store.
func (c *Client) Verify(ctx context.Context) (status.VerifyReport, error) {
	return fetch[status.VerifyReport](ctx, c, request{method: http.MethodGet, path: "/verify"})
}

// Flush implements [api.Pipelines].
func (c *Client) Flush(ctx context.Context, pipelines []string) error {
	return c.call(ctx, request{method: http.MethodPost, path: "/flush", json: api.Flush{Pipelines: pipelines}}, nil)
}

// Redrive implements [api.Pipelines].
func (c *Client) Redrive(ctx context.Context, part string) (int64, error) {
	var done api.Redriven
	path := "/parts/" + url.PathEscape(part) + "/redrive"
	err := c.call(ctx, request{method: http.MethodPost, path: path, json: struct{}{}}, &done)
	return done.Count, err
}

func topicPath(name string) string    { return "/topics/" + url.PathEscape(name) }
func pipelinePath(name string) string { return "/pipelines/" + url.PathEscape(name) }

// request has json or lines as its body, or neither.
type request struct {
	method, path string
	query        url.Values
	json         any
	lines        []byte

	idempotencyKey string
}

func fetch[T any](ctx context.Context, c *Client, r request) (result T, err error) {
	err = c.call(ctx, r, &result)
	return result, err
}

// call sends r and decodes the answer into result, unless that is nil.
func (c *Client) call(ctx context.Context, r request, result any) error {
	response, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if result == nil {
		return nil
	}
	if err := json.NewDecoder(response.Body).Decode(result); err != nil {
		return fmt.Errorf("reading the hub's answer: %w", err)
	}
	return nil
}

// send returns a response only if it tells of success.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	var answered atomic.Bool
	trace := &httptrace.ClientTrace{GotFirstResponseByte: func() { answered.Store(true) }}
	outgoing, err := c.build(httptrace.WithClientTrace(ctx, trace), r)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(outgoing)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && !answered.Load():
		return nil, api.Errorf(api.Unavailable, "the hub does not answer: %v", err)
	case err != nil:
		return nil, fmt.Errorf("the hub went away, and may or may not have done what was asked: %w", err)
	case response.StatusCode < http.StatusMultipleChoices:
		return response, nil
	}
	defer response.Body.Close()
	var failure api.Control
	if json.NewDecoder(io.LimitReader(response.Body, api.MaxRequestBytes)).Decode(&failure) != nil || failure.Error == nil {
		return nil, fmt.Errorf("the hub answered %s", response.Status)
	}
	return nil, failure.Error
}

func (c *Client) build(ctx context.Context, r request) (outgoing *http.Request, err error) {
	body, contentType := r.lines, "application/x-ndjson"
	if r.json != nil {
		contentType = "application/json"
		if body, err = json.Marshal(r.json); err != nil {
			return nil, err
		}
	}
	if r.query == nil {
		r.query = url.Values{}
	}
	if c.namespace != "" {
		r.query.Set("namespace", c.namespace)
	}
	outgoing, err = http.NewRequestWithContext(ctx, r.method, c.base+r.path+"?"+r.query.Encode(), bytes.NewReader(body))
	if err == nil && len(body) > 0 {
		outgoing.Header.Set("Content-Type", contentType)
		outgoing.Header.Set("Expect", "100-continue")
		if r.idempotencyKey != "" {
			outgoing.Header.Set(api.IdempotencyHeader, r.idempotencyKey)
		}
	}
	return outgoing, err
}

// orCanceled prefers the end of ctx, which breaks connections, to the error that this causes.
func orCanceled(ctx context.Context, err error) error { return cmp.Or(ctx.Err(), err) }
