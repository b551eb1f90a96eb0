// Package node is the wiring of a Weir process: it opens a data folder, gives
// each namespace an engine, and answers other processes through a socket.
package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/metrics"
	"github.com/weir/weir/pipelines"
)

// DefaultMemory is the budget for pipelines' state, unless one is given.
const DefaultMemory = 256 << 20

// defaultNamespace is that of a file which names none.
const defaultNamespace = "default"

// Options is what a process brings to a data folder. All fields but Kafka must be set.
type Options struct {
	Dir    string
	Parts  []flow.Part
	Memory int64
	Logger *slog.Logger
	Stdin  io.Reader
	Stdout io.Writer
	// Kafka is the cluster that a [Visitor] is to reach, if not the one that the folder remembers.
	Kafka *plan.Kafka
}

// Language says how to read Weir files under these options.
func (o Options) Language(env func(string) (string, bool)) pipelines.Options {
	return pipelines.Options{Parts: o.Parts, Env: env, Warn: func(place, message string) {
		o.Logger.Warn(message, "at", place)
	}}
}

// Node is an open data folder.
//
// Every call into a namespace passes count. Once leaving has ended no new call
// gets in, and reads of topics stop, as their callers can go on elsewhere. All
// other calls may finish, unless aborting ends too. Only then is the store closed.
type Node struct {
	options Options
	folder  folder
	hub     store
	// clusters has each namespace's. It is nil if the folder holds the topics, and is not just a cache.
	clusters clusters
	metrics  *metrics.Metrics
	ports    []*port
	servers  servers
	backups  atomic.Int32 // under way

	leaving, aborting context.Context
	leave, abort      context.CancelFunc
	calls             sync.WaitGroup

	mu         sync.Mutex // guards what follows, and orders count and leave
	namespaces map[string]*namespace
	hosted     []*namespace // those whose files run here
}

// open fails with hub.ErrLocked if another process holds the folder.
func open(o Options, kafka clusters) (*Node, error) {
	n := &Node{options: o, folder: folder(o.Dir), clusters: kafka, namespaces: map[string]*namespace{}}
	n.metrics = metrics.New(func() (used, free int64, err error) { return n.hub.Disk() }, func() error { return n.hub.Hub.Err() })
	if err := n.folder.mustNotBeHalfRestored(); err != nil {
		return nil, err
	}
	dir := n.folder.store()
	if kafka != nil {
		dir = n.folder.cache()
	}
	var err error
	n.hub.links = &links{}
	if n.hub.Hub, err = hub.Open(dir, hub.Options{Logger: o.Logger, Committed: n.metrics.Committed}); err != nil {
		return nil, adviseOnDamage(err, kafka != nil)
	}
	if err := expectReaders(n.hub.Hub); err != nil {
		return nil, errors.Join(err, n.hub.Close())
	}
	n.leaving, n.leave = context.WithCancel(context.Background())
	n.aborting, n.abort = context.WithCancel(context.Background())
	return n, nil
}

// Admin gives the namespace of that name or, if it is empty, the only one.
func (n *Node) Admin(name string) (api.Namespace, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.leaving.Err() != nil {
		return nil, errLeaving()
	}
	if err := n.hub.starting(); err != nil {
		return nil, err
	}
	if ns, ok := n.namespaces[name]; ok {
		return ns.admin(), nil
	}
	known := slices.Concat(n.hub.Namespaces(), slices.Collect(maps.Keys(n.namespaces)))
	if n.clusters != nil {
		known = slices.Collect(maps.Keys(n.clusters))
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	switch {
	case name != "" && len(known) > 0 && !slices.Contains(known, name):
		return nil, api.Errorf(api.NotFound, "%s has no namespace %q: it has %s", n.folder, name, strings.Join(known, ", "))
	case name != "":
	case len(n.hosted) == 1:
		name = n.hosted[0].name
	case len(known) == 0:
		name = defaultNamespace
	case len(known) == 1:
		name = known[0]
	default:
		return nil, api.Errorf(api.Invalid, "%s has the namespaces %s: pick one with --namespace", n.folder, strings.Join(known, ", "))
	}
	ns, err := n.namespace(name, n.options.Memory)
	if err == nil {
		err = ns.connect(n.leaving)
	}
	if err != nil {
		delete(n.namespaces, name)
		return nil, classify(err)
	}
	return ns.admin(), nil
}

// namespace needs n.mu, once calls can come.
func (n *Node) namespace(name string, memory int64) (*namespace, error) {
	if ns, ok := n.namespaces[name]; ok {
		return ns, nil
	}
	ns, err := newNamespace(n, name, memory)
	if err == nil {
		n.namespaces[name] = ns
	}
	return ns, err
}

// count keeps the store open until n.calls.Done is called.
func (n *Node) count() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.leaving.Err() != nil {
		return errLeaving()
	}
	n.calls.Add(1)
	return nil
}

// enter keeps the store open until done is called, and gives a context that aborting ends.
func (n *Node) enter(ctx context.Context) (_ context.Context, done func(), err error) {
	if err := n.count(); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(n.aborting, cancel)
	return ctx, func() { stop(); cancel(); n.calls.Done() }, nil
}

func errLeaving() error { return api.Errorf(api.Unavailable, "the hub is closing") }

// stopPatience is how long calls may go on after the process has been told to stop.
const stopPatience = 3 * time.Second

// stop waits for all calls, and then ends the engines. Calls that last for
// stopPatience after ctx is done are cut off.
func (n *Node) stop(ctx context.Context) error {
	n.mu.Lock()
	n.leave()
	n.mu.Unlock()

	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(stopPatience):
			n.abort()
			n.servers.hangUp()
		case <-n.aborting.Done():
		}
	})()
	n.calls.Wait()
	n.servers.close()
	for _, at := range n.ports {
		_ = at.listener.Close() // in case it was never served
	}
	_ = os.Remove(n.folder.socket())
	n.abort()

	var errs []error
	for _, ns := range n.namespaces {
		if ns.engine != nil {
			errs = append(errs, ns.engine.Stop())
		}
		errs = append(errs, ns.access.SaveUsage())
	}
	return errors.Join(errs...)
}

func (n *Node) close(ctx context.Context) error {
	return errors.Join(n.stop(ctx), n.hub.Close())
}
