package node

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/gateway/rest"
)

const (
	socketName = "socket"
	// maxSocketPath is the longest path that every system takes as a socket's address.
	maxSocketPath = 103
	// socketPatience is how long a request's head, or the end of an answer, may take.
	socketPatience = 5 * time.Second
)

// socket serves the API, with every right, to those who can enter the control
// folder. A nil socket serves nobody.
type socket struct {
	path   string
	server *http.Server
	served chan struct{}
}

// serve opens the socket. Without one the node still works, but alone.
func (n *Node) serve() {
	path := filepath.Join(n.folder.control(), socketName)
	_ = os.Remove(path) // this process has the store, so one that is there is stale
	listener, err := atSocket(n.folder, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: address})
	})
	if err != nil {
		n.options.Logger.Warn("other commands cannot reach this process", "cause", err)
		return
	}
	listener.SetUnlinkOnClose(false)
	s := &socket{path: path, served: make(chan struct{}), server: &http.Server{
		Handler: rest.Handler(func(r *http.Request, _ rest.Route) (admin.Admin, error) {
			return n.Admin(r.URL.Query().Get("namespace"))
		}),
		ReadHeaderTimeout: socketPatience,
		ErrorLog:          slog.NewLogLogger(n.options.Logger.Handler(), slog.LevelWarn),
	}}
	go func() {
		defer close(s.served)
		_ = s.server.Serve(listener) // it ends when the listener is closed
	}()
	n.socket = s
}

// close lets answers that are on their way arrive.
func (s *socket) close() {
	if s == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), socketPatience)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		s.hangUp()
	}
	<-s.served
	_ = os.Remove(s.path)
}

func (s *socket) hangUp() {
	if s != nil {
		_ = s.server.Close()
	}
}

func (f folder) dial(ctx context.Context) (net.Conn, error) {
	return atSocket(f, func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
}

// atSocket calls use with an address of the folder's socket. Where the path is
// too long for one, the address leads through a link that lasts for the call.
func atSocket[T any](f folder, use func(address string) (T, error)) (result T, err error) {
	control, err := filepath.Abs(f.control())
	if err != nil {
		return result, err
	}
	if path := filepath.Join(control, socketName); len(path) <= maxSocketPath {
		return use(path)
	}
	short, err := os.MkdirTemp("", "weir")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(short)
	link := filepath.Join(short, "c")
	if err := os.Symlink(control, link); err != nil {
		return result, err
	}
	return use(filepath.Join(link, socketName))
}
