package connect

import (
	"errors"
	"fmt"

	"github.com/weir/weir/engine/flow"
)

var _ flow.Rewinder = (*delivery)(nil)

// Rewind is stored with the cursor that the writer gives first.
func (d *delivery) Rewind(to flow.Position) error {
	var next *int64
	switch from, returned := d.places[0].Next, d.places[1].Next; {
	case to.Lane < 0 || int(to.Lane) > len(from):
		return fmt.Errorf("the sink has no lane %d", to.Lane)
	case int(to.Lane) == len(from):
		next = &returned[0]
	case to.Offset == 0 && d.sink.plan.StartLatest:
		return errors.New("the sink started at the end of its topic, and where that was is not kept")
	default:
		next = &from[to.Lane]
	}
	*next = min(*next, to.Offset)
	return nil
}
