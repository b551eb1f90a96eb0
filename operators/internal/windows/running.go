package windows

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/expiry"
	"github.com/weir/weir/operators/internal/pack"
)

// Running is the lack of a window: each row updates its group's result at once.
type Running struct{}

// Stage implements [Window].
func (Running) Stage(job Job) flow.Stage {
	return flow.Stage{State: "no window", Open: func(env flow.Env) flow.Operator {
		r := &runningOperator{runner: newRunner(env, job)}
		r.totals = env.Table("totals", func() flow.Cell { return &total{pane: r.fold.NewPane()} })
		r.expirer = expiry.Watch(env, flow.OnClock, job.Forget, r.totals, r.totals.Delete)
		return r
	}}
}

type runningOperator struct {
	runner
	expirer *expiry.Expirer
	totals  flow.Table // by group
}

type total struct {
	expiry.TTL
	pane Pane
}

func (r *runningOperator) Process(row *event.Row) error {
	if err := r.read(row); err != nil {
		return err
	}
	cell, made := r.totals.Edit(r.group)
	current := cell.(*total)
	result, err := r.fold.Update(current.pane, r.group)
	if err != nil {
		if made {
			r.totals.Delete(r.group)
		}
		return err
	}
	r.expirer.Renew(&current.TTL, made, max(row.Time, r.env.Clock()), r.group)
	if result != nil {
		r.env.Emit(result)
	}
	return nil
}

func (r *runningOperator) Inspect(yield func(*event.Row) bool) {
	r.totals.Each(func(group []byte, cell flow.Cell) bool {
		return r.show(Span{Group: group}, yield, cell.(*total).pane)
	})
}

func (t *total) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	t.PackTTL(&w)
	err := w.Nested(t.pane)
	return w, err
}

func (t *total) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	t.UnpackTTL(r)
	r.Nested(t.pane)
	return r.Done()
}
