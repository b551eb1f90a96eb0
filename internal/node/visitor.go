package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/client"
	"github.com/weir/weir/internal/wake"
)

// reachPatience is how long a command waits for a process that has the store, but does not answer.
const reachPatience = time.Minute

// Visitor is the way into a data folder for every command but run. It opens
// the store if that is free, and else asks the process that has it. Which of the
// two it does may change between any two calls.
type Visitor struct {
	options   Options
	folder    folder
	namespace string
	client    *client.Client
	clusters  clusters // if nil, the folder says
	temporary bool     // the folder is the visitor's own

	closing context.Context
	close   context.CancelFunc
	holding sync.WaitGroup

	mu   sync.Mutex
	node *Node // nil unless this process has the store
	err  error // from closing a node
}

// Visit prepares calls to a namespace, or to the only one if the name is empty.
// A folder with no store is an error, unless create is set. With o.Kafka, o.Dir
// may be empty, and a folder is used only if it is a cache of that cluster.
func Visit(ctx context.Context, o Options, namespace string, create bool) (*Visitor, error) {
	if o.Kafka != nil {
		return visitKafka(ctx, o, namespace, create)
	}
	return visit(o, namespace, create)
}

func visit(o Options, namespace string, create bool) (*Visitor, error) {
	f := folder(o.Dir)
	if !create {
		if err := f.mustExist(); err != nil {
			return nil, err
		}
	}
	if err := f.create(); err != nil {
		return nil, err
	}
	v := &Visitor{options: o, folder: f, namespace: namespace, client: client.NewLocal(namespace, f.dial)}
	v.closing, v.close = context.WithCancel(context.Background())
	return v, nil
}

// Do calls ask, and does so again for as long as it finds the hub [api.Unavailable].
func (v *Visitor) Do(ctx context.Context, ask func(api.Namespace) error) error {
	return v.visit(ctx, func(node *Node) error {
		if node == nil {
			return ask(v.client)
		}
		namespace, err := node.Admin(v.namespace)
		if err != nil {
			return err
		}
		return ask(namespace)
	})
}

// visit is Do for the whole folder. The node is nil if another process has the store.
func (v *Visitor) visit(ctx context.Context, ask func(*Node) error) error {
	return v.persist(ctx, func() error {
		node, err := v.reach(ctx)
		if err != nil {
			return err
		}
		return ask(node)
	})
}

// persist calls try for as long as it finds the hub [api.Unavailable].
func (v *Visitor) persist(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		began := time.Now()
		switch err := try(); {
		case api.CodeOf(err) != api.Unavailable || BrokersAway(err):
			return err
		case time.Since(began) > time.Second:
			failures = 0 // it was served for a while
		case failures > int(reachPatience/pollInterval):
			return fmt.Errorf("another process has %s, and does not answer: %w", v.folder, err)
		}
		if err := wake.After(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func (v *Visitor) reach(ctx context.Context) (*Node, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.node == nil {
		claimed, err := v.folder.claimed()
		if err != nil || claimed {
			return nil, err
		}
		kafka := v.clusters
		if kafka == nil {
			if kafka, err = v.folder.clusters(); err != nil {
				return nil, err
			}
		}
		node, err := open(v.options, kafka)
		if errors.Is(err, hub.ErrLocked) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		node.serve()
		v.node = node
		v.holding.Go(func() { v.hold(ctx, node) })
	}
	return v.node, nil
}

// hold keeps the store until a run wants it, or the visitor is closed.
func (v *Visitor) hold(ctx context.Context, node *Node) {
	for wake.After(v.closing, pollInterval) == nil {
		if claimed, _ := v.folder.claimed(); claimed {
			break
		}
	}
	err := node.close(ctx)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.node, v.err = nil, errors.Join(v.err, err)
}

// Close gives up the store, once what other processes have asked of it is done
// or the context given to Do has ended.
func (v *Visitor) Close() error {
	v.close()
	v.holding.Wait()
	if v.temporary {
		return errors.Join(v.err, os.RemoveAll(string(v.folder)))
	}
	return v.err
}
