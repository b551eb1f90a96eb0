package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/wake"
)

// These give a login to commands that have no file to take it from.
const (
	userVariable     = "WEIR_KAFKA_USER"
	passwordVariable = "WEIR_KAFKA_PASSWORD"
)

// remindEvery is how often a process that waits for its brokers says so.
const remindEvery = time.Minute

// brokers is the connections to Kafka for which the data folder is the cache.
type brokers struct {
	mu      sync.Mutex
	logs    []*kafkalog.Log
	waiting error // why a run has not started yet
}

func (b *brokers) add(cluster *kafkalog.Log) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.logs = append(b.logs, cluster)
}

func (b *brokers) setStarting(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = cause
}

func (b *brokers) starting() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waiting
}

// outage says why some cluster would take no events now.
// It leaves out the cause, which has addresses that are not for everyone to see.
func (b *brokers) outage() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, cluster := range b.logs {
		if cluster.Err() != nil {
			return service.Unreachable(log.ErrUnreachable)
		}
		if cluster.Stuck() {
			return service.Unreachable(errors.New("a transaction on Kafka stays open, and holds all parts back"))
		}
	}
	return nil
}

func (b *brokers) close() {
	for _, cluster := range b.logs {
		cluster.Close()
	}
}

// hostOnKafka opens the listeners at once, and goes on trying to start until the brokers answer or ctx ends.
func (n *Node) hostOnKafka(ctx context.Context, plans []*plan.Plan) error {
	n.brokers.setStarting(api.Errorf(api.Unavailable, "the process is starting"))
	for i, ns := range n.hosted {
		ns.service.Prepare(plans[i])
	}
	n.serve()
	n.openDoors()
	var logged time.Time
	for {
		err := n.connectAndHost(ctx, plans)
		if err == nil {
			n.brokers.setStarting(nil)
			n.options.Logger.Info("connected", "to", n.clusters.String())
			return nil
		}
		if !errors.Is(err, log.ErrUnreachable) && !service.BrokersUnreachable(err) {
			return err
		}
		n.brokers.setStarting(service.Unreachable(log.ErrUnreachable))
		if time.Since(logged) > remindEvery {
			logged = time.Now()
			n.options.Logger.Error("cannot start yet; trying until the brokers answer", "cause", err)
		}
		if err := wake.After(ctx, service.ReconnectPause); err != nil {
			return err
		}
	}
}

func (n *Node) connectAndHost(ctx context.Context, plans []*plan.Plan) (err error) {
	for _, ns := range n.hosted {
		err = cmp.Or(err, n.connect(ctx, ns))
	}
	if err != nil {
		return err
	}
	return n.host(ctx, plans)
}

// logOptions says how to reach a cluster, with the login from the environment where the plan has none.
func logOptions(kafka *plan.Kafka) (kafkalog.Options, error) {
	settings := kafka.Settings
	user, password := os.Getenv(userVariable), flow.Secret(os.Getenv(passwordVariable))
	if settings.SASL == nil && user != "" {
		settings.SASL = &kafkaclient.SASL{User: user}
	}
	if login := settings.SASL; login != nil && login.Password == "" {
		settings.SASL = &kafkaclient.SASL{Mechanism: login.Mechanism, User: login.User, Password: password}
		if password == "" {
			return kafkalog.Options{}, api.Errorf(api.Invalid, "%s needs the password of the user %q: put it in $%s",
				kafka, login.User, passwordVariable)
		}
	}
	client, err := settings.Options()
	if err != nil {
		return kafkalog.Options{}, api.Errorf(api.Invalid, "kafka: %v", err)
	}
	return kafkalog.Options{Client: client, Prefix: kafka.Prefix, Session: kafka.Session}, nil
}

// connect gives a namespace on Kafka its log and its engine, unless it has them. It comes before any call.
func (n *Node) connect(ctx context.Context, ns *namespace) error {
	if ns.connected() {
		return nil
	}
	o, err := logOptions(n.clusters[ns.name])
	if err != nil {
		return err
	}
	o.Namespace, o.Replicas, o.Cache, o.Logger = ns.name, ns.kafka.Replicas, ns.local, n.logger(ns.name)
	opened, err := kafkalog.Open(ctx, o)
	if err != nil {
		return err
	}
	n.brokers.add(opened)
	ns.kafka.Attach(opened, ns.service)
	n.followSettings(ns)
	return ns.access.Refresh()
}

// followSettings takes in what other processes change, in the background, until the node stops.
func (n *Node) followSettings(ns *namespace) {
	anyChanged, stopAny := ns.kafka.WatchSettings("")
	planChanged, stopPlan := ns.kafka.WatchSettings(service.DefinitionSetting)
	n.calls.Go(func() {
		defer stopAny()
		defer stopPlan()
		for {
			select {
			case <-n.calls.Closing().Done():
				return
			case <-anyChanged:
				if err := ns.access.Refresh(); err != nil {
					n.options.Logger.Error("cannot read the revoked publishers", "cause", err)
				}
			case <-planChanged:
				ns.service.ForgetStoredPlan()
			}
		}
	})
}
