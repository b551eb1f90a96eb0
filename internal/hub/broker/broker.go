// Package broker puts a hub together: the log, with consumer groups, queues and transactions beside it.
package broker

import (
	"errors"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/hub/txn"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

// Open is [hub.Open] with groups, queues and transactions in every namespace.
func Open(dir string, o hub.Options) (*hub.Hub, error) {
	o.Extend = func(l *hub.Namespace) hub.Extension {
		env := l.Env()
		groups := group.New(l, env)
		return extension{Log: l, Groups: groups, Queues: queue.NewSet(l, env), Transactions: txn.New(l, groups, env)}
	}
	return hub.Open(dir, o)
}

// Namespace is a log, and all that is built on it.
type Namespace struct {
	Log          *hub.Namespace
	Groups       *group.Coordinator
	Queues       *queue.Set
	Transactions *txn.Coordinator
}

// Of gives what is built on a namespace. Its hub must have come from [Open].
func Of(l *hub.Namespace) Namespace { return Namespace(l.Extension().(extension)) }

// extension implements [hub.Extension].
type extension Namespace

func (e extension) Load() error {
	if err := e.Groups.Load(); err != nil {
		return err
	}
	return e.Transactions.Load() // a queue is loaded when it is configured
}

func (e extension) Sweep(now event.Time) error {
	e.Groups.Sweep()
	return errors.Join(e.Queues.Sweep(), e.Transactions.Sweep(now))
}

func (e extension) ForgetTopic(t *hub.Topic) error { return e.Groups.ForgetTopic(t) }

func (e extension) Positions(t *hub.Topic, s log.Subscription, offsets []int64) (tracked bool, err error) {
	if s.Role == string(status.Queue) {
		return true, e.Queues.Positions(s, t, offsets)
	}
	// A part that runs in another process reports its progress through a group.
	return s.Group != "" && e.Groups.Positions(s.Group, t, offsets), nil
}

func (e extension) OpenTransaction(producer int64) *log.OpenTransaction {
	return e.Transactions.OpenTransaction(producer)
}
