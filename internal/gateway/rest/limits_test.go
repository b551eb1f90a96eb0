package rest

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/service/metrics"
)

func TestAConnectionOverTheLimitTakesThePlaceOfAnUnusedOneOrIsClosed(t *testing.T) {
	server := (&Door{Logger: slog.New(slog.DiscardHandler)}).Server()
	connect := func() (conn net.Conn, kept bool) {
		conn, _ = net.Pipe()
		server.ConnContext(t.Context(), conn)
		if errors.Is(conn.SetDeadline(time.Time{}), io.ErrClosedPipe) {
			server.ConnState(conn, http.StateClosed)
			return conn, false
		}
		server.ConnState(conn, http.StateActive)
		return conn, true
	}
	var last net.Conn
	for i := range MaxConnections {
		var kept bool
		if last, kept = connect(); !kept {
			t.Fatalf("connection %d was closed", i+1)
		}
	}
	if _, kept := connect(); kept {
		t.Fatal("a connection over the limit was kept")
	}
	server.ConnState(last, http.StateClosed)
	idle, kept := connect()
	if !kept {
		t.Fatal("the place of a connection that ended was not given to another")
	}
	server.ConnState(idle, http.StateIdle)
	if _, kept := connect(); !kept || idle.SetDeadline(time.Time{}) == nil {
		t.Fatal("an idle connection did not make room")
	}
}

func TestLargeBodiesShareABudgetThatSmallOnesPass(t *testing.T) {
	const room = 4 * smallBody
	d := &Door{Logger: slog.New(slog.DiscardHandler), Metrics: metrics.New(nil, nil)}
	route := &Route{Path: "/body", handle: func(c *call) error { _, err := c.body(); return c.done(err) }}
	for _, c := range []struct {
		others       int64
		size, status int
	}{
		{MaxBodiesBytes - room, room, http.StatusOK},
		{MaxBodiesBytes - room, 3 * room, http.StatusServiceUnavailable},
		{MaxBodiesBytes, smallBody, http.StatusOK},
	} {
		d.bodies.used.Store(c.others)
		w := httptest.NewRecorder()
		d.serve(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, route.Path, strings.NewReader(strings.Repeat("x", c.size))), route, route.Path)
		if kept := d.bodies.used.Load() - c.others; w.Code != c.status || kept != 0 {
			t.Errorf("%d bytes: got %d and kept %d of the budget, want %d", c.size, w.Code, kept, c.status)
		}
	}
}
