// Package rest serves an [admin.Admin] as the HTTP API under /api/v1.
package rest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/admin"
)

// Right is what a caller must be allowed, to use a route.
type Right string

// The rights.
const (
	Send   Right = "send"
	Listen Right = "listen"
	Manage Right = "manage"
)

// Route is one operation of the API. A topic in its path is always named {topic}.
type Route struct {
	Method, Path string
	Right        Right
	Summary      string
	handle       func(call) error
}

// Routes lists the whole API.
func Routes() []Route {
	const get, post, remove = http.MethodGet, http.MethodPost, http.MethodDelete
	return []Route{
		{get, "/api/v1/status", Manage, "Show topics, lag, counts and clocks", getStatus},
		{get, "/api/v1/topics", Manage, "List the topics", listTopics},
		{post, "/api/v1/topics", Manage, "Create a topic", createTopic},
		{get, "/api/v1/topics/{topic}", Listen, "Describe a topic", getTopic},
		{remove, "/api/v1/topics/{topic}", Manage, "Delete a topic", deleteTopic},
		{post, "/api/v1/topics/{topic}/events", Send, "Publish events", publish},
		{get, "/api/v1/topics/{topic}/events", Listen, "Read events", consume},
		{post, "/api/v1/flush", Manage, "Emit all open windows", flush},
		{get, "/api/v1/pipelines/{pipeline}/state", Manage, "Show open windows and totals", getState},
		{post, "/api/v1/pipelines/{pipeline}/replay", Manage, "Run a pipeline over its history", replay},
		{post, "/api/v1/parts/{part}/redrive", Manage, "Feed a part its failed events again", redrive},
	}
}

// Admit picks the namespace that a request is for, or refuses the request.
type Admit func(*http.Request, Route) (admin.Admin, error)

// Handler serves the routes to the requests that admit lets in.
func Handler(admit Admit) http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range Routes() {
		methods[route.Path] = append(methods[route.Path], route.Method)
		mux.HandleFunc(route.Method+" "+route.Path, func(w http.ResponseWriter, r *http.Request) {
			namespace, err := admit(r, route)
			if err == nil {
				err = route.handle(call{w, r, namespace})
			}
			if err != nil {
				writeError(w, statusOf(err), err)
			}
		})
	}
	for path, allowed := range methods {
		allow := strings.Join(slices.Sorted(slices.Values(allowed)), ", ")
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", allow)
			writeError(w, http.StatusMethodNotAllowed, admin.Errorf(admin.Invalid, "this route takes %s, not %s", allow, r.Method))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, http.StatusNotFound, admin.Errorf(admin.NotFound, "there is no route %q", r.URL.Path))
	})
	return mux
}
