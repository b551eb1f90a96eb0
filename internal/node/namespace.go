package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/backend"
	"github.com/weir/weir/internal/status"
)

// namespace is the pieces that make up one namespace.
type namespace struct {
	name    string
	local   *hub.Namespace // in the data folder
	kafka   *backend.Kafka // nil unless the topics are on Kafka, and local is only a cache
	engine  runner
	access  *access.Namespace
	service *service.Namespace
}

// runner is an engine, with what a run needs of it beyond what the service does.
type runner interface {
	service.Engine
	Stop() error
	Drain(ctx context.Context, flush bool) error
	Failed() <-chan error
	Accounts(ctx context.Context, parts []status.Part) map[string]status.Account
}

// connected reports whether the namespace's engine and storage can be used.
func (ns *namespace) connected() bool { return ns.kafka == nil || ns.kafka.Attached() }

// wire puts a namespace together, on the hub or on Kafka.
func (n *Node) wire(name string, memory int64) (*namespace, error) {
	local, err := n.hub.Namespace(name)
	if err != nil {
		return nil, err
	}
	ns := &namespace{name: name, local: local}
	engineOptions := engine.Options{
		Log: local, Memory: memory, Logger: n.logger(name), Stdin: n.options.Stdin, Stdout: n.options.Stdout,
	}
	var storage service.Storage
	if cluster := n.clusters[name]; cluster != nil {
		ns.kafka = backend.NewKafka(backend.KafkaOptions{
			Cluster: cluster, Calls: n.calls, Engine: engineOptions, Outage: n.brokers.outage,
		})
		storage = ns.kafka.Storage()
		ns.engine = ns.kafka.Engine()
		ns.access, err = access.OpenShared(name, ns.kafka, local, time.Now)
	} else {
		storage = backend.NewHub(name, local).Storage(string(n.folder))
		ns.engine = backend.LocalEngine{Engine: engine.New(engineOptions)}
		ns.access, err = access.Open(name, local, time.Now)
	}
	if err != nil {
		return nil, err
	}
	ns.service = service.New(n.calls, storage, ns.engine, ns.access, service.Options{
		Name: name, Language: n.options.Language(nil), Logger: n.options.Logger,
		Selected: n.choices.parts, Refusal: n.hub.Err, Local: broker.Of(local), OnKafka: ns.kafka != nil,
	})
	return ns, nil
}

// logger names the namespace in each line, unless it is the default one.
func (n *Node) logger(namespace string) *slog.Logger {
	if namespace == defaultNamespace {
		return n.options.Logger
	}
	return n.options.Logger.With("namespace", namespace)
}

// expectReaders protects the namespaces in which a file has run that did not store its readers.
func expectReaders(h *hub.Hub) error {
	for _, name := range h.Namespaces() {
		namespace, err := h.Namespace(name)
		if err != nil {
			return err
		}
		definition, err := namespace.Setting(service.DefinitionSetting)
		if definition != nil || err != nil { // whoever needs the definition reports its damage
			namespace.ExpectReadership()
		}
	}
	return nil
}

// Namespace gives the namespace of that name or, if it is empty, the only one.
func (n *Node) Namespace(name string) (api.Namespace, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.calls.Err(); err != nil {
		return nil, err
	}
	if err := n.brokers.starting(); err != nil {
		return nil, err
	}
	if ns, ok := n.namespaces[name]; ok {
		return ns.service, nil
	}
	known := slices.Concat(n.hub.Namespaces(), slices.Collect(maps.Keys(n.namespaces)))
	if n.clusters != nil {
		known = slices.Collect(maps.Keys(n.clusters))
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	switch {
	case name != "" && len(known) > 0 && !slices.Contains(known, name):
		return nil, api.Errorf(api.NotFound, "%s has no namespace %q: it has %s",
			n.folder, name, strings.Join(known, ", "))
	case name != "":
	case len(n.hosted) == 1:
		name = n.hosted[0].name
	case len(known) == 0:
		name = defaultNamespace
	case len(known) == 1:
		name = known[0]
	default:
		return nil, api.Errorf(api.Invalid, "%s has the namespaces %s: pick one with --namespace",
			n.folder, strings.Join(known, ", "))
	}
	ns, err := n.openNamespace(name, n.options.Memory)
	if err == nil {
		err = n.connect(n.calls.Closing(), ns)
	}
	if err != nil {
		delete(n.namespaces, name)
		return nil, service.Classify(err)
	}
	return ns.service, nil
}

// openNamespace wires a namespace on its first use. It needs n.mu, once calls can come.
func (n *Node) openNamespace(name string, memory int64) (*namespace, error) {
	if ns, ok := n.namespaces[name]; ok {
		return ns, nil
	}
	ns, err := n.wire(name, memory)
	if err == nil {
		n.namespaces[name] = ns
	}
	return ns, err
}
