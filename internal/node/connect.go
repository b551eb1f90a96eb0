package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/wake"
)

// These give a login to commands that have no file to take it from.
const (
	userVariable     = "WEIR_KAFKA_USER"
	passwordVariable = "WEIR_KAFKA_PASSWORD"
)

const (
	reconnectPause = time.Second
	remindEvery    = time.Minute
)

// unreachable differs from other causes of [api.Unavailable] in that it names a wait.
func unreachable(cause error) error {
	return &api.Error{Code: api.Unavailable, Message: cause.Error(), RetryAfter: api.Duration(reconnectPause)}
}

// BrokersAway reports whether a call failed because the Kafka brokers could not be reached.
func BrokersAway(err error) bool {
	return api.CodeOf(err) == api.Unavailable && api.ErrorOf(err).RetryAfter > 0
}

// store is a data folder's, with the connections for which it may be the cache.
type store struct {
	*hub.Hub
	*links
}

type links struct {
	mu      sync.Mutex
	logs    []*kafkalog.Log
	waiting error // why a run has not started yet
}

func (l *links) add(cluster *kafkalog.Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.logs = append(l.logs, cluster)
}

func (l *links) wait(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = cause
}

func (l *links) starting() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting
}

// unreachable leaves out the cause, which has addresses that are not for everyone to see.
func (l *links) unreachable() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cluster := range l.logs {
		if cluster.Err() != nil {
			return unreachable(log.ErrUnreachable)
		}
		if cluster.Stuck() {
			return unreachable(errors.New("a transaction on Kafka stays open, and holds all parts back"))
		}
	}
	return nil
}

// Err says why events would not be taken now.
func (s store) Err() error { return cmp.Or(s.Hub.Err(), s.starting(), s.unreachable()) }

func (s store) Close() error {
	for _, cluster := range s.logs {
		cluster.Close()
	}
	return s.Hub.Close()
}

// hostOnKafka goes on trying until the brokers answer, or ctx ends.
func (n *Node) hostOnKafka(ctx context.Context, plans []*plan.Plan, choices Choices) error {
	n.hub.wait(api.Errorf(api.Unavailable, "the process is starting"))
	for i, ns := range n.hosted {
		ns.plan, ns.ownFile = plans[i], true
		ns.access.Configure(access.RulesOf(plans[i]))
	}
	n.serve()
	n.openDoors()
	var told time.Time
	for {
		var err error
		for _, ns := range n.hosted {
			err = cmp.Or(err, ns.connect(ctx))
		}
		if err == nil {
			err = n.host(ctx, plans, choices)
		}
		if !errors.Is(err, log.ErrUnreachable) && !BrokersAway(err) {
			if err == nil {
				n.hub.wait(nil)
				n.options.Logger.Info("connected", "to", n.clusters.String())
			}
			return err
		}
		if n.hub.wait(unreachable(log.ErrUnreachable)); time.Since(told) > remindEvery {
			told = time.Now()
			n.options.Logger.Error("cannot start yet; trying until the brokers answer", "cause", err)
		}
		if err := wake.After(ctx, reconnectPause); err != nil {
			return err
		}
	}
}

func logOptions(kafka *plan.Kafka) (kafkalog.Options, error) {
	settings, user, password := kafka.Settings, os.Getenv(userVariable), flow.Secret(os.Getenv(passwordVariable))
	if settings.SASL == nil && user != "" {
		settings.SASL = &kafkaclient.SASL{User: user}
	}
	if login := settings.SASL; login != nil && login.Password == "" {
		if settings.SASL = (&kafkaclient.SASL{Mechanism: login.Mechanism, User: login.User, Password: password}); password == "" {
			return kafkalog.Options{}, api.Errorf(api.Invalid, "%s needs the password of the user %q: put it in $%s", kafka, login.User, passwordVariable)
		}
	}
	client, err := settings.Options()
	if err != nil {
		return kafkalog.Options{}, api.Errorf(api.Invalid, "kafka: %v", err)
	}
	return kafkalog.Options{Client: client, Prefix: kafka.Prefix, Session: kafka.Session}, nil
}

// connect gives a namespace on Kafka its log and its engine, unless it has them. It comes before any call.
func (ns *namespace) connect(ctx context.Context) error {
	c := ns.cluster
	if ns.engine != nil {
		return nil
	}
	o, err := logOptions(c.kafka)
	if err != nil {
		return err
	}
	o.Namespace, o.Replicas, o.Cache, o.Logger = ns.name, c.replicas, ns.log, c.options.Logger
	if c.Log, err = kafkalog.Open(ctx, o); err != nil {
		return err
	}
	ns.node.hub.add(c.Log)
	c.options.Log = c.Log
	c.shared = engine.NewShared(engine.SharedOptions{Options: c.options, Cluster: c.Log, Restore: func(definition []byte) (*plan.Plan, error) {
		return ns.restore(stored{Definition: definition})
	}})
	ns.engine = c.shared

	revoked, stopRevoked := c.Changes(settingPrefix)
	defined, stopDefined := c.Changes(settingPrefix + storedSetting)
	ns.node.calls.Go(func() {
		defer stopRevoked()
		defer stopDefined()
		ns.followSettings(revoked, defined)
	})
	return ns.access.Refresh()
}

// followSettings takes in what other processes change, until the node leaves.
func (ns *namespace) followSettings(revoked, defined <-chan struct{}) {
	for {
		select {
		case <-ns.node.leaving.Done():
			return
		case <-revoked:
			if err := ns.access.Refresh(); err != nil {
				ns.node.options.Logger.Error("cannot read the revoked publishers", "cause", err)
			}
		case <-defined:
			ns.mu.Lock()
			if !ns.ownFile {
				ns.plan, ns.loaded = nil, false
			}
			ns.mu.Unlock()
		}
	}
}
