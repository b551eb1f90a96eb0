package task

import (
	"context"
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/plan"
)

// maxInspected bounds what one look at a pipeline's state gathers, since the pipeline waits meanwhile.
const maxInspected = 64 << 20

// CatchUp returns once all that is in the inputs now has been processed, flushed if asked, and committed.
func (l *Live) CatchUp(ctx context.Context, flush bool) error {
	l.awaited.Add(1)
	defer l.awaited.Add(-1)
	return l.mailbox.Ask(ctx, l.env.Log.Head(), func(a *attempt) error {
		if flush && !a.Flushed {
			if err := a.journaled(clock.Move{Kind: clock.Flush}); err != nil {
				return err
			}
		}
		l.typos.report(l.pipeline, l.env.Logger)
		return a.settle()
	})
}

// Tick catches up and then makes the moves that silence calls for, under a virtual clock.
func (l *Live) Tick(ctx context.Context) error {
	return l.mailbox.Ask(ctx, l.env.Log.Head(), func(a *attempt) error {
		a.caughtUp = true
		if err := a.moveBySilence(); err != nil {
			return err
		}
		return a.settle()
	})
}

// Cut is a consistent look at a pipeline's checkpoint.
type Cut struct {
	record *record // nil if the pipeline has never run
	// Head is a Seq that lies after all that the pipeline wrote up to the checkpoint, and before the rest.
	Head uint64
}

// CutOf looks at a pipeline that is not running.
func CutOf(env work.Env, pipeline string) (Cut, error) {
	r, err := load(env.Log, pipeline)
	return Cut{r, env.Log.Head()}, err
}

// Cut commits what the pipeline has done, and looks at it before it does more.
func (l *Live) Cut(ctx context.Context) (Cut, error) {
	return ask(ctx, l, func(a *attempt) (Cut, error) {
		if err := a.settle(); err != nil {
			return Cut{}, err
		}
		return CutOf(l.env, l.pipeline.ID)
	})
}

// Inspection is the open windows and totals of a pipeline, as JSON objects.
type Inspection struct {
	Rows [][]byte
	Cut  error // why there are no more, if there would be
}

// Each yields the rows.
func (found Inspection) Each(yield func(row []byte) error) error {
	for _, row := range found.Rows {
		if err := yield(row); err != nil {
			return err
		}
	}
	return found.Cut
}

// Inspect looks at the state of the groups with this key, or of all.
func (l *Live) Inspect(ctx context.Context, key *string) (Inspection, error) {
	return ask(ctx, l, func(a *attempt) (Inspection, error) { return a.inspect(key), nil })
}

// Inspect is [Live.Inspect] for a pipeline that is not running.
func Inspect(env work.Env, p *plan.Pipeline, key *string) (Inspection, error) {
	r, err := restore(env.Log, p)
	if err != nil {
		return Inspection{}, err
	}
	t, err := newTask(env, p, seat{}, r, nil)
	if err != nil {
		return Inspection{}, err
	}
	defer t.store.Close()
	return t.inspect(key), t.store.Err()
}

func (t *task) inspect(key *string) (found Inspection) {
	size := 0
	t.chain.Inspect(func(step plan.Step, row *event.Row) bool {
		if key != nil && string(row.Key) != *key {
			return true
		}
		if size > maxInspected {
			found.Cut = fmt.Errorf("there is more state than the %d MB shown: name a key", maxInspected>>20)
			return false
		}
		line := fmt.Appendf(nil, `{"step":%d,"name":%s,"state":%s}`, step.Number, event.String(step.Name), row.Body())
		found.Rows, size = append(found.Rows, line), size+len(line)
		return true
	})
	return found
}

// ask has a running pipeline answer at once, wherever it stands.
func ask[T any](ctx context.Context, l *Live, answer func(*attempt) (T, error)) (result T, err error) {
	answers := make(chan T, 1)
	err = l.mailbox.Ask(ctx, 0, func(a *attempt) error {
		result, err := answer(a)
		if err == nil {
			answers <- result
		}
		return err
	})
	if err != nil {
		return result, err
	}
	return <-answers, nil
}
