package service

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/spelling"
)

func queueConfigs(p *plan.Plan) (configs []queue.Config) {
	for _, q := range p.Queues {
		configs = append(configs, queue.Config{
			Name: q.Name, ID: q.ID, From: q.From.Name, Filter: queueFilter(q),
			Lock: q.Lock, Attempts: q.Attempts, FIFO: q.FIFO, StartLatest: q.StartLatest,
		})
	}
	return configs
}

func queueFilter(q *plan.Queue) func(*event.Event) (bool, error) {
	if q.When == nil {
		return nil
	}
	row := q.Layout.NewRow()
	return func(e *event.Event) (bool, error) {
		row.Load(e)
		return q.When.Holds(row)
	}
}

func queueNames(p *plan.Plan) (names []string) {
	for _, q := range p.Queues {
		names = append(names, q.Name)
	}
	return names
}

func describeQueue(q *queue.Queue) api.Queue {
	s := q.Status()
	return api.Queue{
		Name: s.Name, From: s.From, Lock: api.Duration(s.Lock), Attempts: s.Attempts, FIFO: s.FIFO,
		Backlog: s.Backlog, Waiting: s.Waiting, Locked: s.Locked, Delayed: s.Delayed,
		Delivered: s.Delivered, Acked: s.Acked, Failed: s.Failed, Expired: s.Expired,
	}
}

func (ns *Namespace) withQueue(ctx context.Context, name string, call func(*queue.Queue) error) error {
	return ns.withPlan(ctx, func(_ context.Context, p *plan.Plan) error {
		q, err := ns.options.Local.Queues.Get(name)
		if errors.Is(err, queue.ErrNoQueue) {
			return api.Errorf(api.NotFound, "there is no queue %q%s", name, spelling.Suggest(name, queueNames(p)))
		}
		if err != nil {
			return err
		}
		return call(q)
	})
}

// Queues implements [api.Queues].
func (ns *Namespace) Queues(ctx context.Context) ([]api.Queue, error) {
	queues := []api.Queue{}
	err := ns.withStore(ctx, func() error {
		_, err := ns.ready()
		for _, q := range ns.options.Local.Queues.List() {
			queues = append(queues, describeQueue(q))
		}
		return err
	})
	return queues, err
}

// Queue implements [api.Queues].
func (ns *Namespace) Queue(ctx context.Context, name string) (described api.Queue, err error) {
	if ns.options.OnKafka {
		return described, errNoQueues()
	}
	err = ns.withQueue(ctx, name, func(q *queue.Queue) error {
		described = describeQueue(q)
		return nil
	})
	return described, err
}

// Receive implements [api.Queues].
func (ns *Namespace) Receive(ctx context.Context, name string, limit int, wait time.Duration) ([]api.Delivery, error) {
	if ns.options.OnKafka {
		return nil, errNoQueues()
	}
	ctx, release := ns.calls.untilClosing(ctx)
	defer release()
	deliveries := []api.Delivery{}
	err := ns.withQueue(ctx, name, func(q *queue.Queue) error {
		locked, err := q.Receive(ctx, limit, wait)
		for _, d := range locked {
			deliveries = append(deliveries, api.Delivery{
				Event: d.Event, Lock: api.Lock{Receipt: d.Receipt, Attempt: d.Attempt, Until: d.LockedUntil.UTC()},
			})
		}
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	})
	return deliveries, err
}

// Settle implements [api.Queues].
func (ns *Namespace) Settle(
	ctx context.Context, name string, how api.Verb, request api.Settle,
) (settled api.Settled, err error) {
	if ns.options.OnKafka {
		return settled, errNoQueues()
	}
	switch {
	case len(request.Receipts) == 0:
		return settled, api.Errorf(api.Invalid, `"receipts" must list at least one receipt`)
	case how != api.Nack && (request.Delay != 0 || request.Reason != ""):
		return settled, api.Errorf(api.Invalid, `"delay" and "reason" are for nack, and not %s`, how)
	}
	err = ns.withQueue(ctx, name, func(q *queue.Queue) (err error) {
		switch how {
		case api.Ack:
			settled.Lost, err = q.Ack(request.Receipts)
		case api.Nack:
			settled.Lost, err = q.Nack(request.Receipts, time.Duration(request.Delay), request.Reason)
		case api.Renew:
			var until event.Time
			until, settled.Lost, err = q.Renew(request.Receipts)
			settled.Until = new(until.UTC())
		}
		return err
	})
	if settled.Lost == nil {
		settled.Lost = []string{}
	}
	return settled, err
}

func errNoQueues() error { return NeedsHub("a queue", "Use a Kafka client's group") }

// configureQueues gives the hub the queues of a plan.
func (ns *Namespace) configureQueues(p *plan.Plan) error {
	return ns.options.Local.Queues.Configure(queueConfigs(p))
}

func (ns *Namespace) removeQueue(id string) error { return ns.options.Local.Queues.Remove(id) }

// storedQueues lists the queues that have stored state, whether or not the file still has them.
func (ns *Namespace) storedQueues() (parts []plan.Part, err error) {
	topics, err := ns.options.Local.Queues.Stored()
	for _, id := range slices.Sorted(maps.Keys(topics)) {
		parts = append(parts, plan.Part{Role: plan.QueueRole, Name: id, ID: id, Reads: []string{topics[id]}})
	}
	return parts, err
}

func (ns *Namespace) redriveQueue(ctx context.Context, name string) (count int64, err error) {
	err = ns.withQueue(ctx, name, func(q *queue.Queue) (err error) {
		count, err = q.Redrive()
		return err
	})
	return count, err
}
