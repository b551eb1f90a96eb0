package postgres_test

import (
	"io"
	"net"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// stallAfter gives a port that leads to the server. Each connection through it
// falls silent after so many bytes either way, which holds Weir mid-stream.
func stallAfter(t *testing.T, s *server, bytes int64) (port string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.CopyN(to, from, bytes) // an error ends the next copy too
		_, _ = io.Copy(io.Discard, from)
		to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", "127.0.0.1:"+s.port)
			if err != nil {
				client.Close()
				continue
			}
			go relay(client, server)
			go relay(server, client)
		}
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}
