package rest_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/gateway/rest"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/operators"
	"github.com/weir/weir/pipelines"
)

const file = `
topics:
  in: {partitions: 2, max_size: 64B}
pipelines:
  count: {from: in, steps: [{aggregate: {n: count()}}], to: out}
`

func serve(t *testing.T) http.Handler {
	o := node.Options{Dir: t.TempDir(), Parts: operators.All(), Memory: node.DefaultMemory, Logger: slog.New(slog.DiscardHandler), Stdout: io.Discard}
	p, findings := pipelines.Load("weir.yaml", []byte(file), o.Language(nil))
	if p == nil {
		t.Fatal(findings)
	}
	run, err := node.Start(t.Context(), o, []*plan.Plan{p}, node.Choices{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := run.Close(t.Context()); err != nil {
			t.Error(err)
		}
	})
	return rest.Handler(func(*http.Request, rest.Route) (admin.Admin, error) { return run.Admin("") })
}

func TestRequestsGetTheirStatusAndCause(t *testing.T) {
	handler := serve(t)
	for _, c := range []struct {
		request, body string
		status        int
		answer        string
	}{
		{"POST /topics/in/events?partition=1&key=k", "\uFEFF{\"a\":1}\r\n\r\nplain", 201, `^{"count":2,"arrived":".*","offsets":{"1":0}}`},

		{"POST /topics/in/events", "1\n" + strings.Repeat("2", 65), 413, `"code":"too_large"`},
		{"POST /topics/in/events", strings.Repeat("1\n", admin.MaxPublishEvents+1), 413, `at most 100000 events`},
		{"POST /topics/in/events?meta", "{\"body\":1}\n{}", 400, `line 2: it has no \\"body\\"`},
		{"POST /topics/in/events?partition=2", "1", 400, `no such partition`},
		{"POST /topics/in/events?partition=-1", "1", 400, `whole number`},
		{"POST /topics/in/events", "\n", 400, `no events`},
		{"POST /topics/inn/events", "1", 404, `did you mean`},
		{"GET /topics/in", "", 200, `"events":2,`}, // none of those stored anything

		{"GET /topics/in/events?from=earliest", "", 200, `^{"partition":1,"offset":0,"key":"k",.*"body":{"a":1}}\n.*"body":"plain".*\n$`},
		{"GET /topics/in/events?follow=perhaps", "", 400, `true or false`},
		{"POST /flush", "", 200, `{}`},
		{"POST /flush", `{"pipeline":"count"}`, 400, `unknown field`},
		{"GET /pipelines/count/state", "", 200, `^{"row":{.*"n":2`},
		{"POST /pipelines/count/replay", "", 200, `"body":{"n":2}}\n(.*\n)*{"counts":{"read":2,`},
		{"POST /topics", `{"name":"in"}`, 409, `"code":"conflict"`},
		{"PUT /topics", "", 405, `takes GET, POST`},
		{"GET /nothing", "", 404, `^{"error":{"code":"not_found"`},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(method, "/api/v1"+path, strings.NewReader(c.body)))
		if answer.Code != c.status || !regexp.MustCompile(c.answer).Match(answer.Body.Bytes()) {
			t.Errorf("%s: got %d %s\nwant %d %s", c.request, answer.Code, answer.Body, c.status, c.answer)
		}
	}
}

func TestNoRouteIsServedWithoutBeingAdmitted(t *testing.T) {
	handler := rest.Handler(func(_ *http.Request, route rest.Route) (admin.Admin, error) {
		return nil, admin.Errorf(admin.Unavailable, "needs %s", route.Right)
	})
	for _, route := range rest.Routes() {
		answer := httptest.NewRecorder()
		path := strings.NewReplacer("{", "", "}", "").Replace(route.Path)
		handler.ServeHTTP(answer, httptest.NewRequest(route.Method, path, nil))
		if answer.Code != http.StatusServiceUnavailable || route.Right == "" || !strings.Contains(answer.Body.String(), "needs "+string(route.Right)) {
			t.Errorf("%s %s: got %d %s", route.Method, route.Path, answer.Code, answer.Body)
		}
	}
}
