package amqp

import (
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"
)

// WebSocketPath is where Azure's SDKs look for AMQP over WebSocket.
const WebSocketPath = "/$servicebus/websocket"

// OverWebSocket serves [WebSocketPath], and leaves all other requests to next.
func (d *Door) OverWebSocket(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.TrimSuffix(r.URL.Path, "/") != WebSocketPath {
			next.ServeHTTP(w, r)
			return
		}
		// Accept refuses the pages of other origins, and answers if it fails.
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"AMQPWSB10", "amqp"}})
		if err != nil {
			return
		}
		stream := websocket.NetConn(context.Background(), conn, websocket.MessageBinary)
		d.serve(&client{door: d, socket: webSocket{Conn: stream, messages: conn}, webHost: r.Host})
	})
}

type webSocket struct {
	net.Conn
	messages *websocket.Conn
}

// Close does not wait for the client, which has had its time when AMQP's own close was sent.
func (s webSocket) Close() error { return s.messages.CloseNow() }
