package rabbitclient

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message/messagetest"
)

func TestAServerThatSaysNothingDoesNotHoldUpAStop(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	messagetest.Must(t, err)
	defer listener.Close()
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	ended := make(chan error, 1)
	go func() {
		_, err := Server{URL: flow.Secret("amqp://" + listener.Addr().String())}.Connect(ctx, nil)
		ended <- err
	}()
	silent, err := listener.Accept()
	messagetest.Must(t, err)
	defer silent.Close()
	_, err = silent.Read(make([]byte, 1)) // the client now waits for an answer to its greeting
	messagetest.Must(t, err)

	stopped := errors.New("stopped")
	stop(stopped)
	messagetest.Until(t, "the attempt to end", func() bool { return len(ended) > 0 })
	if err := <-ended; !errors.Is(err, stopped) {
		t.Errorf("the attempt was not ended by the stop, but by: %v", err)
	}
}
