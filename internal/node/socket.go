package node

import (
	"context"
	"net"
	"os"
	"path/filepath"
)

const (
	socketName = "socket"
	// maxSocketPath is the longest path that every system takes as a socket's address.
	maxSocketPath = 103
)

func (f folder) socket() string { return filepath.Join(f.control(), socketName) }

// serve opens the socket, which has the API, with every right, for those who can
// enter the control folder. Without one the node still works, but alone.
func (n *Node) serve() {
	_ = os.Remove(n.folder.socket()) // this process has the store, so one that is there is stale
	listener, err := atSocket(n.folder, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: address})
	})
	if err != nil {
		n.options.Logger.Warn("other commands cannot reach this process", "cause", err)
		return
	}
	listener.SetUnlinkOnClose(false)
	server := n.door().Server()
	n.servers.start(server, func() error { return server.Serve(listener) })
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
