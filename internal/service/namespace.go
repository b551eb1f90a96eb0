package service

import (
	"context"
	"log/slog"
	"sync"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/pipelines"
)

// Namespace is the [api.Namespace] of the process that has the store. It is safe for concurrent use.
type Namespace struct {
	options Options
	calls   *Calls
	storage Storage
	engine  Engine
	access  *access.Namespace
	running bool // set before any call can come

	changing sync.Mutex // held while the engine takes another plan; taken before mu

	mu      sync.Mutex
	plan    *plan.Plan // nil until one is loaded or restored
	loaded  bool       // the engine has the plan
	misfits []Misfit   // the pipelines of the plan that the engine could not take
	ownFile bool       // the plan comes from a file that this process runs, and not from the store
}

var _ api.Namespace = (*Namespace)(nil)

// Options is what a namespace knows of its process. All must be set.
type Options struct {
	Name string
	// Language says how to read a definition.
	Language pipelines.Options
	Logger   *slog.Logger
	// Selected names the parts of a plan that this process is to run, or gives nil for all.
	Selected func(*plan.Plan) []string
	// Refusal says why the data folder takes no events, or gives nil.
	Refusal func() error
	// Local is the namespace in the data folder, which has the consumer groups and queues.
	Local broker.Namespace
	// OnKafka means that Local is only a cache, so that calls for groups and queues are refused.
	OnKafka bool
}

// New gives a namespace with no plan. It takes the stored one when a call needs it, unless Load comes first.
func New(calls *Calls, storage Storage, e Engine, rights *access.Namespace, o Options) *Namespace {
	return &Namespace{options: o, calls: calls, storage: storage, engine: e, access: rights}
}

// Plan gives the plan in force, or nil if none has been loaded or restored.
func (ns *Namespace) Plan() *plan.Plan {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.plan
}

// Prepare puts a file's access rules in force before Load, so that clients can be told why the process is waiting.
func (ns *Namespace) Prepare(p *plan.Plan) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.plan, ns.ownFile = p, true
	ns.access.Configure(access.RulesOf(p))
}

// Start runs the selected parts of the loaded plan. It must come before any call.
func (ns *Namespace) Start() error {
	if err := ns.engine.Start(ns.options.Selected(ns.Plan())); err != nil {
		return err
	}
	ns.running = true
	return nil
}

// Running reports whether Start has succeeded.
func (ns *Namespace) Running() bool { return ns.running }

// ForgetStoredPlan is called when another process has replaced the stored plan. The next call reads it again.
func (ns *Namespace) ForgetStoredPlan() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if !ns.ownFile {
		ns.plan, ns.loaded = nil, false
	}
}

// load gives the engine a file's plan, and stores it for commands that have no file.
func (ns *Namespace) load(p *plan.Plan, reset []string) error {
	ns.changing.Lock()
	defer ns.changing.Unlock()
	load := func() error { return ns.engine.Load(p, reset) }
	if err := ns.storage.Membership.ChangeReaders(ns.readership(p), load); err != nil {
		return Classify(err)
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.setPlan(p)
	ns.loaded, ns.misfits, ns.ownFile = true, nil, true
	ns.access.Configure(access.RulesOf(p))
	if err := ns.configureQueues(p); err != nil {
		return Classify(err)
	}
	return Classify(ns.writeStored(storedOf(p)))
}

// setPlan needs ns.mu.
func (ns *Namespace) setPlan(p *plan.Plan) {
	keys := map[string]KeyFunc{}
	for name, topic := range p.Topics {
		keys[name] = keyFunction(topic)
	}
	ns.storage.Topics.SetKeys(keys)
	ns.plan = p
}

// Defined gives the plan that runs here, else the one that last did, else nil.
func (ns *Namespace) Defined() (*plan.Plan, error) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.plan != nil {
		return ns.plan, nil
	}
	s, err := ns.readStored()
	if err != nil || s.Definition == nil {
		return nil, err
	}
	p, err := ns.restore(s)
	if err == nil {
		ns.setPlan(p)
	}
	return p, err
}

// ready is like Defined, and makes sure that the engine has the plan.
func (ns *Namespace) ready() (*plan.Plan, error) {
	if p, err := ns.Defined(); p == nil {
		return nil, err
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.plan == nil { // another process has just replaced it
		return nil, api.Errorf(api.Unavailable, "the stored definition is being replaced")
	}
	if ns.loaded {
		return ns.plan, nil
	}
	var err error
	if ns.misfits, err = ns.engine.Adopt(ns.plan); err != nil {
		return nil, Classify(err)
	}
	if !ns.options.OnKafka {
		if err := ns.configureQueues(ns.plan); err != nil {
			return nil, Classify(err)
		}
	}
	ns.loaded = true
	return ns.plan, nil
}

// withPlan is withStore for a call that needs a file to have been run. The engine has the plan by then.
func (ns *Namespace) withPlan(ctx context.Context, call func(context.Context, *plan.Plan) error) error {
	ctx, done, err := ns.calls.Begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	p, err := ns.ready()
	switch {
	case err != nil:
		return err
	case p == nil:
		return api.Errorf(api.NotFound, "there are no pipelines in %s: no file has been run there", ns.storage.Place)
	}
	return Classify(call(ctx, p))
}

// withStore runs a short call while the store is open.
func (ns *Namespace) withStore(ctx context.Context, call func() error) error {
	_, done, err := ns.calls.Begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	return Classify(call())
}

// withTopic is like withStore, for a call about a topic that a client names.
func (ns *Namespace) withTopic(ctx context.Context, name string, call func(topic string) error) error {
	return ns.withStore(ctx, func() error {
		topic, err := ns.find(name)
		if err != nil {
			return err
		}
		return call(topic.Name)
	})
}
