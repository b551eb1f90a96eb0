package task

import (
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/route"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// output is one entry of the pipeline's to.
type output struct {
	plan.Output
	router  *route.Router
	turn    *int64
	accepts bool            // the row at hand
	lane    *log.TopicDraft // in a live run's present draft, once used
}

func (t *task) openOutputs() {
	for _, out := range t.pipeline.To {
		t.outputs = append(t.outputs, output{Output: out, router: route.New(out.Topic), turn: t.Turns[out.Topic.Name]})
	}
}

// Output writes a row to every output that accepts it or, if one cannot take it, to none.
func (t *task) Output(row *event.Row) (err error) {
	t.body = row.AppendBody(t.body[:0])
	e := &t.written
	e.Key, e.Body, e.Headers, e.Time, e.HasTime = row.Key, t.body, row.Event.Headers, row.Time, true
	t.writing = row.Clock
	size := e.Size()
	for i := range t.outputs {
		out := &t.outputs[i]
		if out.accepts = true; out.When != nil {
			if out.accepts, err = out.When.Holds(row); err != nil {
				return err
			}
		}
		if out.accepts && size > out.Topic.MaxSize {
			return fmt.Errorf("the row has %d bytes, over the max_size of topic %s, which is %d", size, out.Topic.Name, out.Topic.MaxSize)
		}
	}
	again := false
	for i := range t.outputs {
		if out := &t.outputs[i]; out.accepts {
			e.Key, e.Topic, e.Arrived = row.Key, out.Topic.Name, row.Event.Arrived
			out.router.Rekey(e)
			t.target.write(out, e, again)
			t.chain.Spend(size)
			t.Counts.Written++
			again = true
		}
	}
	return nil
}
