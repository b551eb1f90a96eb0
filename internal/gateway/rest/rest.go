// Package rest is the HTTP door: the API under /api/v1, the routes that Event
// Hubs clients send to, /healthz, /metrics and the console.
package rest

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/console"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/metrics"
	"github.com/weir/weir/internal/status"
)

// Door is what the routes are served from.
type Door struct {
	// Gate is nil where whoever can connect owns the data folder. There are then no rights, quotas or meters.
	Gate *access.Gate
	// Namespace gives a namespace, or the only one if the name is empty.
	Namespace func(namespace string) (api.Namespace, error)
	// Backup writes a namespace, or all if the name is empty.
	Backup func(ctx context.Context, namespace string, to io.Writer) (backup.Summary, error)
	// Verify checks a namespace, or all if the name is empty.
	Verify  func(ctx context.Context, namespace string) (status.VerifyReport, error)
	Health  func() error
	Metrics *metrics.Metrics
	Logger  *slog.Logger

	bodies budget
}

const apiPrefix = "/api/v1/"

func (d *Door) handler() http.Handler {
	// There are two muxes, as /{topic}/… overlaps with /api/v1/….
	ours, others := http.NewServeMux(), http.NewServeMux()
	muxOf := func(path string) *http.ServeMux {
		if strings.HasPrefix(path, apiPrefix) {
			return ours
		}
		return others
	}
	methods := map[string][]string{}
	for _, route := range Routes() {
		name := route.Method + " " + route.Path
		methods[route.Path] = append(methods[route.Path], route.Method)
		muxOf(route.Path).HandleFunc(name, func(w http.ResponseWriter, r *http.Request) { d.serve(w, r, &route, name) })
	}
	for path, allowed := range methods {
		allow := strings.Join(slices.Sorted(slices.Values(allowed)), ", ")
		muxOf(path).HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", allow)
			d.refuseRoute(w, r, http.StatusMethodNotAllowed,
				api.Errorf(api.Invalid, "this route takes %s, not %s", allow, r.Method))
		})
	}
	for _, mux := range []*http.ServeMux{ours, others} {
		mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
			d.refuseRoute(w, r, http.StatusNotFound,
				api.Errorf(api.NotFound, "there is no route %q; %sopenapi.yaml lists them", r.URL.Path, apiPrefix))
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux := muxOf(r.URL.Path)
		if mux == others {
			if console.Serve(w, r) {
				return
			}
			r = normalizePath(r)
		}
		mux.ServeHTTP(w, r)
	})
}

func (d *Door) refuseRoute(w http.ResponseWriter, r *http.Request, status int, err error) {
	c := &call{door: d, w: w, Request: r}
	c.writeJSON(status, failure(err))
	d.Metrics.Answered("none", status)
}

func (d *Door) serve(w http.ResponseWriter, r *http.Request, route *Route, name string) {
	c := &call{door: d, w: w, Request: r, status: http.StatusOK}
	defer func() { d.bodies.release(c.reserved) }()
	if err := c.run(route); err != nil {
		c.fail(route, err)
		level := slog.LevelDebug
		if c.status == http.StatusInternalServerError && r.Context().Err() == nil {
			level = slog.LevelError
		}
		d.Logger.Log(r.Context(), level, "a request failed",
			"route", name, "client", r.RemoteAddr, "status", c.status, "cause", err)
	}
	d.Metrics.Answered(name, c.status)
}

// run checks rights before all else, so that a refusal tells nothing of what exists.
func (c *call) run(route *Route) (err error) {
	if c.URL.RawQuery != "" {
		if c.query, err = url.ParseQuery(c.URL.RawQuery); err != nil {
			return api.Errorf(api.Invalid, "the query cannot be read: %v", err)
		}
	}
	if route.Right == "" || route.Path == metricsPath { // metrics asks the gate once for each namespace
		return route.handle(c)
	}
	if c.grant, err = c.admit(c.query.Get("namespace")); err != nil {
		return err
	}
	if route.Path != backupPath && route.Path != verifyPath { // those may cover several namespaces
		if c.namespace, err = c.namespaceOf(c.grant); err != nil {
			return err
		}
	}
	if err := c.authorize(route.Right); err != nil {
		return err
	}
	if err := c.checkQuery(route); err != nil {
		return err
	}
	if route.Right != access.Send { // other requests may last long, and must end when their grant does
		ctx, end := context.WithCancelCause(c.Context())
		defer end(nil)
		defer c.grant.Watch(end)()
		c.Request = c.WithContext(ctx)
	}
	c.watchPublisher(nil)
	return c.withoutHints(route.handle(c))
}

// checkQuery refuses a mistyped parameter. Event Hubs clients add some that mean nothing here.
func (c *call) checkQuery(route *Route) error {
	for name := range c.query {
		if route.isWeirRoute() && name != "namespace" && !slices.Contains(route.Query, name) {
			return api.Errorf(api.Invalid, "this route has no parameter %q; it has %s",
				name, strings.Join(append([]string{"namespace"}, route.Query...), ", "))
		}
	}
	return nil
}
