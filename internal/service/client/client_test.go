package client

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/service/api"
)

func clientOf(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return NewLocal("", func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	})
}

func TestAPublishMayBeRepeatedOnlyIfItsEventsWereNeverAskedFor(t *testing.T) {
	for _, c := range []struct {
		reads bool
		want  api.Code
	}{{false, api.Unavailable}, {true, api.Internal}} {
		client := clientOf(t, func(_ http.ResponseWriter, r *http.Request) {
			if c.reads {
				_, _ = io.ReadAll(r.Body)
			}
			panic(http.ErrAbortHandler)
		})
		if _, err := client.Publish(t.Context(), "in", []event.Event{{Body: []byte("1")}}); api.CodeOf(err) != c.want {
			t.Errorf("a server that read the body (%t) and went away gave %q: %v", c.reads, api.CodeOf(err), err)
		}
	}
}

func TestAReadThatIsCutOffGoesOnAfterItsLastWholeEvent(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.CursorHeader, "0:4,1:9")
		w.Header().Set(api.BeforeHeader, "77")
		line := func(offset int64) []byte { return api.AppendRecord(nil, &event.Event{Offset: offset}) }
		if query := r.URL.Query(); query.Get("from") == "0:5,1:9" && query.Get("before") == "77" {
			_, _ = w.Write(line(5))
			return
		}
		_, _ = w.Write(append(line(4), line(5)[:20]...))
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	var offsets []int64
	consumer := api.Consumer{Started: func(api.Cursor, uint64) {}, Events: func(events []event.Event) error {
		for _, e := range events {
			offsets = append(offsets, e.Offset)
		}
		return nil
	}}
	bookmark := api.NewBookmark(api.Consume{Topic: "in", From: api.Latest})
	for _, want := range []api.Code{api.Unavailable, ""} {
		request, consumer := bookmark.Resume(consumer)
		if err := client.Consume(t.Context(), request, consumer); api.CodeOf(err) != want {
			t.Fatalf("got %v, not %q", err, want)
		}
	}
	if !slices.Equal(offsets, []int64{4, 5}) {
		t.Errorf("read the offsets %v", offsets)
	}
}
