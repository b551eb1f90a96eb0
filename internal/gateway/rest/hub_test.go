package rest_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/client"
	"github.com/weir/weir/operators"
	"github.com/weir/weir/pipelines"
)

const listening = "listen: {http: '127.0.0.1:0'}\n"

// hub is a real node, and a client of its first port.
type hub struct {
	*testing.T
	run    *node.Run
	url    string
	kafka  string // its address, if the file has one
	client *http.Client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, text string) *plan.Plan {
	p, findings := pipelines.Load("weir.yaml", []byte(text), pipelines.Options{Parts: operators.All()})
	if p == nil {
		t.Fatal(findings)
	}
	return p
}

func start(t testing.TB, files ...string) (run *node.Run, url, kafka string) {
	noteAddresses := func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == "url" && url == "" {
			url = attribute.Value.String()
		}
		if attribute.Key == "address" && kafka == "" {
			kafka = attribute.Value.String()
		}
		return attribute
	}
	var plans []*plan.Plan
	for _, text := range files {
		plans = append(plans, load(t, text))
	}
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{ReplaceAttr: noteAddresses}))
	o := node.Options{Dir: t.TempDir(), Parts: operators.All(), Memory: node.DefaultMemory, Logger: logger, Stdout: io.Discard}
	run, err := node.Start(t.Context(), o, plans, node.Choices{})
	must(t, err)
	t.Cleanup(func() {
		_, err := run.Close(context.Background())
		must(t, err)
	})
	return run, url, kafka
}

func serve(t *testing.T, files ...string) *hub {
	t.Parallel()
	h := &hub{T: t, client: &http.Client{Transport: &http.Transport{}}}
	h.run, h.url, h.kafka = start(t, files...)
	t.Cleanup(h.client.CloseIdleConnections)
	return h
}

func (h *hub) api() *client.Client { return client.New(h.url, "", h.client.Transport) }

// open sends a request such as "GET /healthz", with headers such as "Host: a". ~ stands for /api/v1/.
func (h *hub) open(request, body string, headers ...string) *http.Response {
	h.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(h.Context(), method, h.url+strings.Replace(path, "~", "/api/v1/", 1), strings.NewReader(body))
	must(h, err)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else if name != "" {
			r.Header.Add(name, value)
		}
	}
	response, err := h.client.Do(r)
	must(h, err)
	return response
}

type answer struct {
	*hub
	request, body string
	status        int
	header        http.Header
}

func (h *hub) ask(request, body string, headers ...string) answer {
	h.Helper()
	response := h.open(request, body, headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(h, err)
	return answer{h, request, string(text), response.StatusCode, response.Header}
}

func (a answer) is(status int, pattern string) answer {
	a.Helper()
	if a.status != status || !regexp.MustCompile(pattern).MatchString(a.body) {
		a.Errorf("%s: got %d %.2000s\nwant %d %s", a.request, a.status, a.body, status, pattern)
	}
	return a
}

// signed gives the header of a policy whose key is its name and "-key".
func signed(policy, path string) string {
	return "Authorization: " + access.Sign("sb://localhost/"+path, policy, policy+"-key", time.Now().Add(time.Hour))
}
