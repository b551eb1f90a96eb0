package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/client"
	"github.com/weir/weir/internal/wake"
)

// answerTimeout is how long a command waits for a process that has the store, but does not answer.
const answerTimeout = time.Minute

// Conn is how every command but run reaches a data folder. It opens
// the store if that is free, and else asks the process that has it. Which of the
// two it does may change between any two calls.
type Conn struct {
	options   Options
	folder    folder
	namespace string
	client    *client.Client
	clusters  clusters // if nil, the folder says
	temporary bool     // the folder is the connection's own

	closing context.Context
	close   context.CancelFunc
	holding sync.WaitGroup

	mu   sync.Mutex
	node *Node // nil unless this process has the store
	err  error // from closing a node
}

// Connect prepares calls to a namespace, or to the only one if the name is empty.
// A folder with no store is an error, unless create is set. With o.Kafka, o.Dir
// may be empty, and a folder is used only if it is a cache of that cluster.
func Connect(ctx context.Context, o Options, namespace string, create bool) (*Conn, error) {
	if o.Kafka != nil {
		return connectToKafka(ctx, o, namespace, create)
	}
	return connectToFolder(o, namespace, create)
}

func connectToFolder(o Options, namespace string, create bool) (*Conn, error) {
	f := folder(o.Dir)
	if !create {
		if err := f.mustExist(); err != nil {
			return nil, err
		}
	}
	if err := f.create(); err != nil {
		return nil, err
	}
	c := &Conn{options: o, folder: f, namespace: namespace, client: client.NewLocal(namespace, f.dial)}
	c.closing, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Do calls ask, and does so again for as long as it finds the hub [api.Unavailable].
func (c *Conn) Do(ctx context.Context, ask func(api.Namespace) error) error {
	return c.withNode(ctx, func(node *Node) error {
		if node == nil {
			return ask(c.client)
		}
		namespace, err := node.Namespace(c.namespace)
		if err != nil {
			return err
		}
		return ask(namespace)
	})
}

// withNode is Do for the whole folder. The node is nil if another process has the store.
func (c *Conn) withNode(ctx context.Context, ask func(*Node) error) error {
	return c.retry(ctx, func() error {
		node, err := c.openIfFree(ctx)
		if err != nil {
			return err
		}
		return ask(node)
	})
}

// retry calls try for as long as it finds the hub [api.Unavailable].
func (c *Conn) retry(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		began := time.Now()
		err := try()
		switch {
		case api.CodeOf(err) != api.Unavailable || service.BrokersUnreachable(err):
			return err
		case time.Since(began) > time.Second:
			failures = 0 // it was served for a while
		case failures > int(answerTimeout/pollInterval):
			return fmt.Errorf("another process has %s, and does not answer: %w", c.folder, err)
		}
		if err := wake.After(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func (c *Conn) openIfFree(ctx context.Context) (*Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.node == nil {
		locked, err := c.folder.lockedForRun()
		if err != nil || locked {
			return nil, err
		}
		kafka := c.clusters
		if kafka == nil {
			if kafka, err = c.folder.clusters(); err != nil {
				return nil, err
			}
		}
		node, err := open(c.options, kafka)
		if errors.Is(err, hub.ErrLocked) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		node.serve()
		c.node = node
		c.holding.Go(func() { c.holdStore(ctx, node) })
	}
	return c.node, nil
}

// holdStore keeps the store until a run wants it, or the connection is closed.
func (c *Conn) holdStore(ctx context.Context, node *Node) {
	for wake.After(c.closing, pollInterval) == nil {
		if locked, _ := c.folder.lockedForRun(); locked {
			break
		}
	}
	err := node.close(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.node, c.err = nil, errors.Join(c.err, err)
}

// Close gives up the store, once what other processes have asked of it is done
// or the context given to Do has ended.
func (c *Conn) Close() error {
	c.close()
	c.holding.Wait()
	if c.temporary {
		return errors.Join(c.err, os.RemoveAll(string(c.folder)))
	}
	return c.err
}
