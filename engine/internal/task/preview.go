package task

import (
	"context"

	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/internal/log"
)

// previewTables shows each new lookup what its table holds now. The place
// reached is stored, so that a replay shows it the same.
func (t *task) previewTables(ctx context.Context) error {
	for i, step := range t.pipeline.Steps {
		saved := t.Steps[i]
		if step.Side == nil || !step.Side.Table || saved.Previewed {
			continue
		}
		if saved.Since == 0 {
			saved.Since = t.env.Log.Head()
		}
		from := stream.Places{{Topic: step.Side.Topic, Next: t.input(step.Side.Topic).Starts}}.Positions()
		err := stream.Each(ctx, t.env.Log, from, log.ReadOptions{Until: saved.Since}, func(b *stream.Batch[struct{}]) error {
			for j := range b.Events {
				t.row.Load(&b.Events[j])
				t.chain.Preview(i, t.row)
			}
			if b.Rest != nil { // an open transaction may have ended the reading early
				saved.Since = min(saved.Since, b.Horizon)
			}
			return t.Pause()
		})
		if err != nil {
			return err
		}
		saved.Previewed = true
	}
	return nil
}
