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

func selectionRequest(s api.Selection, route string, query url.Values) request {
	query.Set("from", s.From)
	query.Set("where", s.Where)
	for _, partition := range s.Partitions {
		query.Add("partition", fmt.Sprint(partition))
	}
	return request{method: http.MethodGet, path: topicPath(s.Topic) + route, query: query}
}

// Search implements [api.Browser].
func (c *Client) Search(ctx context.Context, s api.Search) (api.Found, error) {
	query := url.Values{
		"newest": {strconv.FormatBool(s.Newest)}, "max": {strconv.Itoa(s.Max)}, "clip": {strconv.Itoa(s.Clip)},
	}
	return fetch[api.Found](ctx, c, selectionRequest(s.Selection, "/search", query))
}

// Chart implements [api.Browser].
func (c *Client) Chart(ctx context.Context, p api.ChartRequest) (api.Chart, error) {
	query := url.Values{"value": {p.Value}, "by": {p.By}, "time": {p.Time}, "max": {strconv.Itoa(p.Events)}}
	return fetch[api.Chart](ctx, c, selectionRequest(p.Selection, "/chart", query))
}

// Rate implements [api.Browser].
func (c *Client) Rate(ctx context.Context, topic string, span time.Duration) (api.Rate, error) {
	return fetch[api.Rate](ctx, c, request{
		method: http.MethodGet, path: topicPath(topic) + "/rate", query: url.Values{"span": {span.String()}},
	})
}
