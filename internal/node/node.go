// Package node is the wiring of a Weir process. It opens a data folder, gives each namespace its storage,
// engine and service, and opens the listeners and the socket through which other processes reach them.
package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service"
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
	// Kafka is the cluster that a [Conn] is to reach, if not the one that the folder remembers.
	Kafka *plan.Kafka
}

// Language says how to read Weir files under these options.
func (o Options) Language(env func(string) (string, bool)) pipelines.Options {
	return pipelines.Options{Parts: o.Parts, Env: env, Warn: func(place, message string) {
		o.Logger.Warn(message, "at", place)
	}}
}

// Node is an open data folder, with the namespaces and listeners that are wired to it.
type Node struct {
	options Options
	choices Choices // of the run, if there is one
	folder  folder
	hub     *hub.Hub
	calls   *service.Calls
	store   *service.Store
	// clusters is nil if the folder holds the topics, and is not just a cache.
	clusters clusters
	brokers  brokers
	metrics  *metrics.Metrics
	ports    []*port
	servers  servers

	mu         sync.Mutex // guards what follows, and keeps a namespace from being opened once the node stops
	namespaces map[string]*namespace
	hosted     []*namespace // those whose files run here
}

// open fails with hub.ErrLocked if another process holds the folder.
func open(o Options, kafka clusters) (*Node, error) {
	n := &Node{options: o, folder: folder(o.Dir), clusters: kafka, namespaces: map[string]*namespace{}}
	disk := func() (used, free int64, err error) { return n.hub.Disk() }
	n.metrics = metrics.New(disk, func() error { return n.hub.Err() })
	if err := n.folder.mustNotBeHalfRestored(); err != nil {
		return nil, err
	}
	dir := n.folder.store()
	if kafka != nil {
		dir = n.folder.cache()
	}
	var err error
	if n.hub, err = broker.Open(dir, hub.Options{Logger: o.Logger, Committed: n.metrics.Committed}); err != nil {
		return nil, adviseOnDamage(err, kafka != nil)
	}
	if err := expectReaders(n.hub); err != nil {
		return nil, errors.Join(err, n.hub.Close())
	}
	n.calls = service.NewCalls()
	n.store = &service.Store{Hub: n.hub, Calls: n.calls, OnKafka: kafka != nil}
	return n, nil
}

// stopGrace is how long calls may go on after the process has been told to stop.
const stopGrace = 3 * time.Second

// stop waits for all calls, and then ends the engines. Calls that last for
// stopGrace after ctx is done are cut off.
func (n *Node) stop(ctx context.Context) error {
	n.mu.Lock()
	n.calls.Close()
	n.mu.Unlock()

	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(stopGrace):
			n.calls.Abort()
			n.servers.closeNow()
		case <-n.calls.Aborted().Done():
		}
	})()
	n.calls.Wait()
	n.servers.close()
	for _, at := range n.ports {
		_ = at.listener.Close() // in case it was never served
	}
	_ = os.Remove(n.folder.socket())
	n.calls.Abort()

	var errs []error
	for _, ns := range n.namespaces {
		if ns.connected() {
			errs = append(errs, ns.engine.Stop())
		}
		errs = append(errs, ns.access.SaveUsage())
	}
	return errors.Join(errs...)
}

func (n *Node) close(ctx context.Context) error {
	return errors.Join(n.stop(ctx), n.closeStorage())
}

func (n *Node) closeStorage() error {
	n.brokers.close()
	return n.hub.Close()
}
