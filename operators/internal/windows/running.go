package windows

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// Running is the lack of a window: each row updates its group's result at once.
type Running struct{}

// Stage implements [Window].
func (Running) Stage(job Job) flow.Stage {
	return flow.Stage{State: "no window", Open: func(env flow.Env) flow.Operator {
		r := &running{runner: newRunner(env, job)}
		r.totals = env.Table("totals", func() flow.Cell { return &total{pane: r.fold.NewPane()} })
		r.forgetter = forgetter{job.Forget, env.Timers("forget", flow.OnClock, r.forget)}
		return r
	}}
}

type running struct {
	runner
	forgetter
	totals flow.Table // by group
}

type total struct {
	lease
	pane Pane
}

func (r *running) Process(row *event.Row) error {
	if err := r.read(row); err != nil {
		return err
	}
	cell, made := r.totals.Edit(r.group)
	current := cell.(*total)
	if err := add(current.pane, r.totals, r.group, made); err != nil {
		return err
	}
	r.touch(&current.lease, r.group, max(row.Time, r.env.Clock()))
	r.fold.Update(current.pane, r.group, r.deliver)
	return nil
}

func (r *running) forget(now event.Time, group []byte) {
	if cell, _ := r.totals.Edit(group); r.expired(&cell.(*total).lease, group, now) {
		r.totals.Delete(group)
	}
}

func (r *running) Inspect(yield func(*event.Row) bool) {
	r.totals.Each(func(group []byte, cell flow.Cell) bool {
		return r.show(Span{Group: group}, yield, cell.(*total).pane)
	})
}

func (t *total) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	t.write(&w)
	err := w.Nested(t.pane)
	return w, err
}

func (t *total) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	t.read(r)
	r.Nested(t.pane)
	return r.Done()
}
