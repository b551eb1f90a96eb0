// Package webhook is the sink that posts events to an HTTP endpoint.
package webhook

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/engine/flow"
)

type settings struct {
	URL         flow.Secret            `key:"url" shape:"scalar" required:"true" doc:"Where to post, with http or https."`
	Headers     map[string]flow.Secret `key:"headers" doc:"Added to each request."`
	Format      string                 `key:"format" default:"json" enum:"json,cloudevents" doc:"The body as it is, or inside a CloudEvent."`
	Type        string                 `key:"type" doc:"The type of the CloudEvents. When absent, the topic's name."`
	Batch       int                    `key:"batch" min:"1" max:"10000" doc:"Posts arrays of up to this many events. When absent, each event is posted alone."`
	Secret      flow.Secret            `key:"secret" doc:"Signs each request, as Standard Webhooks does."`
	Timeout     time.Duration          `key:"timeout" default:"10s" min:"1ms" doc:"For one attempt."`
	Attempts    int                    `key:"attempts" default:"20" min:"1" doc:"How often a request is tried. Its events then go to SINK.failed if the endpoint takes others; else the sink waits for it."`
	Backoff     time.Duration          `key:"backoff" default:"250ms" min:"1ms" max:"1m" doc:"The pause after the first attempt. It doubles, up to a minute."`
	Concurrency int                    `key:"concurrency" default:"8" min:"1" max:"256" doc:"The most requests under way at once."`
}

// Sink declares the webhook sink.
func Sink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "webhook",
		Doc: "Posts events to an HTTP endpoint: one a request, in batches, or as CloudEvents.\n\n" +
			"Delivery is **at least once**, in order for each key, with an `Idempotency-Key` that stays the same. " +
			"Events that the endpoint refuses go to `SINK.failed`. While it is down, all wait in their topic. " +
			"See [webhook](connectors/webhook.md).",
		Example: "webhook:\n  url: https://example.com/alerts\n" +
			"  headers: {Authorization: \"Bearer ${TOKEN:-none}\"}\n  attempts: 5",
	}, func(s settings, c flow.Checker) flow.Sink {
		address, err := url.Parse(strings.TrimSpace(string(s.URL)))
		isHTTP := err == nil && (address.Scheme == "http" || address.Scheme == "https")
		if !isHTTP || address.Hostname() == "" {
			c.Errorf("url", `"url" must be like https://host/path, with any of "/?#%%" in a password escaped`)
		}
		if s.Type != "" && s.Format != formatCloudEvents {
			c.Errorf("type", `"type" is for CloudEvents: add "format: cloudevents", or remove it`)
		}
		return &sink{settings: s, address: address, headers: s.checkHeaders(c), key: s.signingKey(c)}
	})
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func (s settings) checkHeaders(c flow.Checker) http.Header {
	ours := []string{idempotencyKey, "Content-Length", "Transfer-Encoding"}
	headers := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		value := strings.TrimSpace(string(s.Headers[name]))
		switch {
		case !headerName.MatchString(name):
			c.Errorf("headers."+name, "%q cannot be the name of a header: use letters, digits and dashes", name)
		case slices.Contains(ours, http.CanonicalHeaderKey(name)):
			c.Errorf("headers."+name, "Weir sets the header %q itself: remove it", name)
		case strings.ContainsFunc(value, unicode.IsControl):
			c.Errorf("headers."+name, "the header %q has a line break or another control character in it", name)
		}
		headers.Add(name, value)
	}
	return headers
}

func (s settings) signingKey(c flow.Checker) []byte {
	encoded, standard := strings.CutPrefix(string(s.Secret), "whsec_")
	if !standard {
		return []byte(s.Secret)
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) == 0 {
		c.Errorf("secret", `a secret that starts with "whsec_" must go on in base64`)
	}
	return key
}

type sink struct {
	settings settings
	address  *url.URL
	headers  http.Header
	key      []byte  // empty if requests are not signed
	holdOff  holdOff // outlasts a reopening
}

func (s *sink) Open(_ context.Context, outlet flow.Outlet) (flow.Writer, error) {
	client := &http.Client{
		Transport: s.transport(),
		Timeout:   s.settings.Timeout,
		// A redirect would turn the post into a GET, or take its secrets elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &writer{sink: s, client: client, outlet: outlet, identity: outlet.Identity(), rounds: 1}, nil
}

func (s *sink) transport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: s.settings.Concurrency, IdleConnTimeout: time.Minute,
		// A request that times out leaves its HTTP/2 connection in use. Pings close a dead one before the next attempt.
		HTTP2: &http.HTTP2Config{SendPingTimeout: s.settings.Timeout / 3, PingTimeout: s.settings.Timeout / 2},
	}
}
