package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/wake"
)

// Run is a node that runs Weir files, one for each namespace.
type Run struct {
	node *Node
	lock *flock.Flock
}

// Choices narrows a run. The lists name parts of any of its files.
type Choices struct {
	Only   []string // the parts to run; all if empty
	Except []string // the parts to leave to other processes
	Reset  []string // the pipelines to start from nothing
	Force  bool     // resets them although their history has been cut
	Batch  bool     // runs a file on Kafka to an end, although others feed it
}

// Start takes the data folder, which it creates if need be, and starts the plans' parts.
func Start(ctx context.Context, o Options, plans []*plan.Plan, choices Choices) (*Run, error) {
	if err := choices.check(plans); err != nil {
		return nil, err
	}
	kafka, err := clustersOf(plans)
	if err != nil {
		return nil, err
	}
	f := folder(o.Dir)
	if err := f.create(); err != nil {
		return nil, err
	}
	lock, err := f.lockForRun(ctx)
	if err != nil {
		return nil, err
	}
	o.Stdout = &sharedWriter{w: o.Stdout}
	var n *Node
	if err = f.markCache(kafka); err == nil {
		n, err = awaitStore(ctx, o, kafka)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	n.choices = choices
	if err := n.begin(ctx, plans); err != nil {
		return nil, errors.Join(err, n.close(ctx), lock.Unlock())
	}
	return &Run{node: n, lock: lock}, nil
}

// begin opens the doors last or, on Kafka, first: there they must say why the process is waiting.
func (n *Node) begin(ctx context.Context, plans []*plan.Plan) error {
	if err := n.checkMoved(plans); err != nil {
		return err
	}
	if err := n.bind(plans); err != nil {
		return err
	}
	for _, p := range plans {
		ns, err := n.openNamespace(p.Namespace, n.options.Memory/int64(len(plans)))
		if err != nil {
			return err
		}
		n.hosted = append(n.hosted, ns)
	}
	if n.clusters != nil {
		return n.hostOnKafka(ctx, plans)
	}
	if err := n.host(ctx, plans); err != nil {
		return err
	}
	n.serve()
	n.openDoors()
	return nil
}

func (c Choices) check(plans []*plan.Plan) error {
	var namespaces, parts, pipelines []string
	for _, p := range plans {
		if slices.Contains(namespaces, p.Namespace) {
			return api.Errorf(api.Invalid, "two files are for the namespace %q: give each its own with `namespace:`",
				p.Namespace)
		}
		if c.Batch && !c.Finite(p) {
			return api.Errorf(api.Invalid, "--batch needs a file that can end, with no listener and only finite sources")
		}
		namespaces = append(namespaces, p.Namespace)
		parts = append(parts, p.PartNames()...)
		pipelines = append(pipelines, p.PipelineNames()...)
	}
	return errors.Join(service.MustKnow("part", parts, slices.Concat(c.Only, c.Except)...),
		service.MustKnow("pipeline", pipelines, c.Reset...))
}

// parts names the parts of p that are to run. Nil means all, including those that a reload adds.
func (c Choices) parts(p *plan.Plan) []string {
	if len(c.Only)+len(c.Except) == 0 {
		return nil
	}
	return slices.DeleteFunc(append([]string{}, p.PartNames()...), func(part string) bool {
		notPicked := len(c.Only) > 0 && !slices.Contains(c.Only, part)
		return notPicked || slices.Contains(c.Except, part)
	})
}

// awaitStore opens the store once the command that may have it has let go.
func awaitStore(ctx context.Context, o Options, kafka clusters) (*Node, error) {
	for attempt := 0; ; attempt++ {
		n, err := open(o, kafka)
		if !errors.Is(err, hub.ErrLocked) {
			return n, err
		}
		if attempt == int(lockTimeout/pollInterval) {
			o.Logger.Info("waiting for another command to finish with the data folder", "data", o.Dir)
		}
		if err := wake.After(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// host starts nothing unless every plan fits what is stored.
func (n *Node) host(ctx context.Context, plans []*plan.Plan) error {
	for i, ns := range n.hosted {
		if ns.service.Running() { // started by an earlier attempt
			continue
		}
		if err := ns.service.Load(ctx, plans[i], n.choices.Reset, n.choices.Force); err != nil {
			return err
		}
	}
	for _, ns := range n.hosted {
		if ns.service.Running() {
			continue
		}
		if err := ns.service.Start(); err != nil {
			return err
		}
	}
	return nil
}

// Finite reports whether p comes to an end by itself.
func Finite(p *plan.Plan) bool { return Choices{}.Finite(p) }

// Finite reports whether a run of p comes to an end.
func (c Choices) Finite(p *plan.Plan) bool {
	fedByOthers := p.BesideHub || p.Kafka != nil && len(p.Sources) == 0
	endless := p.Listen != nil || slices.ContainsFunc(p.Sources, func(s *plan.Source) bool { return !s.Finite() })
	return !endless && (!fedByOthers || c.Batch)
}

// Namespace gives the namespace of that name or, if it is empty, the only one.
func (r *Run) Namespace(name string) (api.Namespace, error) { return r.node.Namespace(name) }

// Drain waits until each finite namespace has read and processed all it has,
// and then flushes it if asked. It ends early if any part fails for good.
func (r *Run) Drain(ctx context.Context, flush bool) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, ns := range r.node.hosted {
		if ns.service.Running() && r.node.choices.Finite(ns.service.Plan()) {
			group.Go(func() error { return ns.engine.Drain(ctx, flush) })
		}
	}
	return group.Wait()
}

// Watch returns when a part has failed for good, or ctx is done.
func (r *Run) Watch(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, ns := range r.node.hosted {
		group.Go(func() error {
			select {
			case err := <-ns.engine.Failed():
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}
	return group.Wait()
}

// Reload puts p in place of the plan at that index of those the run started
// with. After an error the old one goes on.
func (r *Run) Reload(ctx context.Context, index int, p *plan.Plan) error {
	ns := r.node.hosted[index]
	if p.Namespace != ns.name {
		return fmt.Errorf("the namespace has changed from %q to %q, which needs a restart", ns.name, p.Namespace)
	}
	if !sameListener(p.Listen, ns.service.Plan().Listen) {
		return errListenChanged
	}
	if !reflect.DeepEqual(p.Kafka, r.node.clusters[ns.name]) {
		return errors.New("the kafka section has changed, which needs a restart")
	}
	install, err := r.node.readCertificate(p)
	if err != nil {
		return err
	}
	_, done, err := r.node.calls.Begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	if err = ns.service.Load(ctx, p, nil, false); err == nil {
		install()
	}
	return err
}

// Report is where one namespace's parts stand.
type Report struct {
	Namespace string
	Parts     []status.Part
	// Accounts is set by [Run.Close], for the parts that this process ran.
	Accounts map[string]status.Account
}

// Reports has one entry for each plan of the run.
func (r *Run) Reports() ([]Report, error) {
	reports := make([]Report, len(r.node.hosted))
	for i, ns := range r.node.hosted {
		parts, err := ns.engine.Status()
		if err != nil {
			return nil, err
		}
		reports[i] = Report{Namespace: ns.name, Parts: parts}
	}
	return reports, nil
}

// Close stops cleanly, flushes nothing, and gives the last reports. Calls from
// other processes may finish, but once ctx is done they have only stopGrace.
func (r *Run) Close(ctx context.Context) ([]Report, error) {
	stopErr := r.node.stop(ctx)
	if r.node.brokers.outage() != nil { // the reports are on Kafka
		return nil, errors.Join(stopErr, r.node.closeStorage(), r.lock.Unlock())
	}
	reports, err := r.lastReports(ctx)
	return reports, errors.Join(stopErr, err, r.node.closeStorage(), r.lock.Unlock())
}

// sharedWriter keeps the writes of several engines' sinks apart.
type sharedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *sharedWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}
