package node

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

// processor is an engine, which works alone or shares the work with other processes.
type processor interface {
	Load(p *plan.Plan, reset []string) error
	CheckHistory(ctx context.Context, p *plan.Plan, reset []string) error
	Stored(ctx context.Context) ([]plan.Part, error)
	Remove(ctx context.Context, part plan.Part, deleteTopic func(name string) error) (removed bool, err error)
	Start(only []string) error
	Stop() error
	Drain(ctx context.Context, flush bool) error
	Flush(ctx context.Context, pipelines []string) error
	Failed() <-chan error
	Status() ([]status.Part, error)
	Accounts(ctx context.Context, parts []status.Part) map[string]status.Account
	State(ctx context.Context, pipeline string, key *string, yield func(row []byte) error) error
	Redrive(ctx context.Context, part string) (int64, error)
	Replay(ctx context.Context, p *plan.Plan, r engine.Replay) (status.Counts, error)
	Diff(ctx context.Context, p *plan.Plan, r engine.Replay, yield func(engine.Difference) error) (status.Counts, error)
}

// namespace is the [api.Namespace] of the process that has the store.
type namespace struct {
	node     *Node
	name     string
	log      *hub.Namespace // in the data folder
	cluster  *cluster       // nil unless the topics are on Kafka, and log is only a cache
	topics   topics         // the one of those two that has them
	engine   processor      // on a cluster, nil until it has been reached
	access   *access.Namespace
	running  bool      // set before any call can come
	choices  Choices   // of the run, if there is one
	guarding sync.Once // starts guardRetention

	changing sync.Mutex // held while the engine takes another plan; comes before mu

	mu      sync.Mutex
	plan    *plan.Plan // nil until one is loaded or restored
	loaded  bool       // the engine has plan
	misfits []misfit   // but for these
	ownFile bool       // plan is not the stored one, but that of a file that this process runs
}

func newNamespace(n *Node, name string, memory int64) (*namespace, error) {
	local, err := n.hub.Namespace(name)
	if err != nil {
		return nil, err
	}
	o := n.options
	if name != defaultNamespace {
		o.Logger = o.Logger.With("namespace", name)
	}
	ns := &namespace{node: n, name: name, log: local}
	options := engine.Options{Log: local, Memory: memory, Logger: o.Logger, Stdin: o.Stdin, Stdout: o.Stdout}
	if kafka := n.clusters[name]; kafka != nil {
		ns.cluster = &cluster{namespace: ns, kafka: kafka, options: options}
		ns.topics = ns.cluster
		ns.access, err = access.OpenShared(name, ns.cluster, local, time.Now)
	} else {
		ns.topics, ns.engine = ownTopics{local}, engine.New(options)
		ns.access, err = access.Open(name, local, time.Now)
	}
	return ns, err
}

func (ns *namespace) current() *plan.Plan {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.plan
}

// load gives the engine a file's plan, and remembers it for commands that have no file.
func (ns *namespace) load(p *plan.Plan, reset []string) error {
	ns.changing.Lock()
	defer ns.changing.Unlock()
	if ns.cluster != nil {
		ns.cluster.creating.Store(p)
	}
	if err := ns.changeReaders(ns.readership(p), func() error { return ns.engine.Load(p, reset) }); err != nil {
		return classify(err)
	}
	if ns.cluster != nil {
		ns.guarding.Do(func() { ns.node.calls.Go(ns.cluster.guardRetention) })
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.setPlan(p)
	ns.loaded, ns.misfits, ns.ownFile = true, nil, true
	ns.access.Configure(access.RulesOf(p))
	if err := ns.log.SetQueues(queueConfigs(p)); err != nil {
		return classify(err)
	}
	return classify(ns.remember(storedOf(p)))
}

// setPlan needs ns.mu.
func (ns *namespace) setPlan(p *plan.Plan) {
	ns.topics.setKeys(ns.plan, p)
	ns.plan = p
}

// keyFunction gives no key where the expression fails, as a topic refuses no event for its content.
func keyFunction(topic *plan.Topic) func(*event.Event) []byte {
	if topic.Key == nil {
		return nil
	}
	rows := sync.Pool{New: func() any { return topic.KeyLayout.NewRow() }}
	return func(e *event.Event) []byte {
		row, _ := rows.Get().(*event.Row)
		defer rows.Put(row)
		row.Load(e)
		key, err := topic.Key.Eval(row)
		if err != nil {
			return nil
		}
		return key.Bytes()
	}
}

// defined gives the plan that runs here, else the one that last did, else nil.
func (ns *namespace) defined() (*plan.Plan, error) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.plan != nil {
		return ns.plan, nil
	}
	s, err := ns.recall()
	if err != nil || s.Definition == nil {
		return nil, err
	}
	p, err := ns.restore(s)
	if err == nil {
		ns.setPlan(p)
	}
	return p, err
}

// ready is like defined, and makes sure that the engine has the plan.
func (ns *namespace) ready() (*plan.Plan, error) {
	if p, err := ns.defined(); p == nil {
		return nil, err
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.plan == nil { // another process has just replaced it
		return nil, api.Errorf(api.Unavailable, "the stored definition is being replaced")
	}
	if !ns.loaded && ns.cluster != nil {
		if err := ns.cluster.adopt(ns.plan); err != nil {
			return nil, classify(err)
		}
		ns.loaded = true
	}
	if !ns.loaded {
		var err error
		if ns.misfits, err = loadFitting(ns.engine, ns.plan); err != nil {
			return nil, classify(err)
		}
		if err := ns.log.SetQueues(queueConfigs(ns.plan)); err != nil {
			return nil, classify(err)
		}
		ns.loaded = true
	}
	return ns.plan, nil
}

// withPlan is for calls that make no sense before a file has been run.
func (ns *namespace) withPlan(ctx context.Context, call func(context.Context, *plan.Plan) error) error {
	ctx, done, err := ns.node.enter(ctx)
	if err != nil {
		return err
	}
	defer done()
	p, err := ns.ready()
	switch {
	case err != nil:
		return err
	case p == nil:
		return api.Errorf(api.NotFound, "there are no pipelines in %s: no file has been run there", ns.place())
	}
	return classify(call(ctx, p))
}

func (ns *namespace) Status(ctx context.Context) (api.Status, error) {
	_, done, err := ns.node.enter(ctx)
	if err != nil {
		return api.Status{}, err
	}
	defer done()
	p, err := ns.ready()
	if err != nil {
		return api.Status{}, err
	}
	s := api.Status{Namespace: ns.name, Defined: p != nil, Running: ns.running, Parts: []status.Part{}}
	if refusal := ns.node.hub.Hub.Err(); refusal != nil {
		s.Trouble = refusal.Error()
	}
	if s.Topics, err = ns.describeAll(); err != nil || p == nil {
		return s, err
	}
	if ns.cluster != nil && !s.Running {
		members, err := ns.cluster.Members(ctx)
		if s.Running = members > 0; err != nil {
			return s, classify(err)
		}
	}
	parts, err := ns.engine.Status()
	s.Parts = append(s.Parts, parts...)
	for _, m := range ns.currentMisfits() {
		s.Parts = append(s.Parts, status.Part{Name: m.pipeline, Role: status.Pipeline, Trouble: m.cause.Error()})
	}
	return s, classify(err)
}

func (ns *namespace) Flush(ctx context.Context, names []string) error {
	return ns.withPlan(ctx, func(ctx context.Context, p *plan.Plan) error {
		if err := mustKnow("pipeline", p.PipelineNames(), names...); err != nil {
			return err
		}
		if err := ns.mustFit(""); err != nil { // a flush goes on downstream
			return err
		}
		if err := ns.mustReach(p, names); err != nil {
			return err
		}
		if !ns.running { // the engine starts and stops the pipelines just for this
			ns.changing.Lock()
			defer ns.changing.Unlock()
		}
		return ns.engine.Flush(ctx, names)
	})
}

func (ns *namespace) State(ctx context.Context, pipeline string, key *string, yield func([]byte) error) error {
	return ns.withPlan(ctx, func(ctx context.Context, p *plan.Plan) error {
		if err := cmp.Or(mustKnow("pipeline", p.PipelineNames(), pipeline), ns.mustFit(pipeline)); err != nil {
			return err
		}
		return ns.engine.State(ctx, pipeline, key, yield)
	})
}

func (ns *namespace) Redrive(ctx context.Context, part string) (count int64, err error) {
	err = ns.withPlan(ctx, func(ctx context.Context, p *plan.Plan) error {
		if err := mustKnow("pipeline, sink or queue", append(p.ReaderNames(), queueNames(p)...), part); err != nil {
			return err
		}
		if slices.Contains(queueNames(p), part) {
			return ns.inQueue(ctx, part, func(q *hub.Queue) (err error) {
				count, err = q.Redrive()
				return err
			})
		}
		if err := ns.mustFit(part); err != nil {
			return err
		}
		count, err = ns.engine.Redrive(ctx, part)
		return err
	})
	return count, err
}
