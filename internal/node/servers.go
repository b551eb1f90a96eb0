package node

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// shutdownTimeout is how long the end of an answer may take.
const shutdownTimeout = 5 * time.Second

// servers is the HTTP servers of the socket and of the ports.
type servers struct {
	all     []*http.Server
	serving sync.WaitGroup
}

func (s *servers) start(server *http.Server, serve func() error) {
	s.all = append(s.all, server)
	s.serving.Go(func() { _ = serve() }) // it ends when its listener is closed
}

// close lets answers that are on their way arrive.
func (s *servers) close() {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	for _, server := range s.all {
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
	s.serving.Wait()
}

func (s *servers) closeNow() {
	for _, server := range s.all {
		_ = server.Close()
	}
}
