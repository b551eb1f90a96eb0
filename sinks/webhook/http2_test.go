package webhook

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// severable is a connection that can go dead without a word, as when a firewall forgets it.
type severable struct {
	net.Conn
	dead atomic.Bool
}

func (c *severable) Write(p []byte) (int, error) {
	if c.dead.Load() {
		return io.Discard.Write(p)
	}
	return c.Conn.Write(p)
}

func TestADeadHTTP2ConnectionIsNotUsedAgain(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			w.WriteHeader(http.StatusHTTPVersionNotSupported)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	address, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}

	s := &sink{settings: settings{Timeout: time.Second}, address: address, headers: http.Header{}}
	transport := s.transport()
	defer transport.CloseIdleConnections()
	transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	var latest atomic.Pointer[severable]
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		latest.Store(&severable{Conn: conn})
		return latest.Load(), err
	}
	c := &writer{sink: s, client: &http.Client{Transport: transport, Timeout: s.settings.Timeout}}
	attempt := func() error { return c.post(t.Context(), payload{id: "1", body: []byte("1")}) }

	if err := attempt(); err != nil {
		t.Fatal(err)
	}
	latest.Load().dead.Store(true)
	for range 3 {
		if err = attempt(); err == nil {
			return
		}
	}
	t.Fatalf("the third attempt failed too: %v", err)
}
