package operators

import (
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func explodeStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "explode",
		Doc: "Makes one event for each element of an array field.\n" +
			"\n" +
			"Each is a copy of the event in which the field holds that element. The field may be nested, as in\n" +
			"`order.items`. Nil or an empty array gives no event, and any other value fails the event.\n" +
			"The event also fails if its copies together would pass a size [limit](limits.md).",
		Example: `- explode: items
- map:
    order: id
    sku: items.sku`,
	}, buildExplode)
}

func buildExplode(name flow.Formula, b flow.Builder) flow.Stage {
	if !plainPath.MatchString(name.Text) {
		b.Errorf("", `"explode" takes the name of a field, not %q: give the array a name with "set" first`, name.Text)
		name = flow.Formula{}
	}
	layout := b.Layout()
	array, path := b.Expr(name), newFieldPath(layout, name.Text)
	return flow.Stage{Splits: true, Open: func(env flow.Env) flow.Operator {
		part := layout.NewRow()
		return flow.OperatorFunc(func(row *event.Row) error {
			value, err := array.Eval(row)
			if err != nil || value.IsNil() {
				return err
			}
			if value.Kind() != event.KindArray {
				return fmt.Errorf("%q is %s, not an array", name.Text, value.Kind())
			}
			if err := checkCopies(value, len(row.Body())-value.Size()); err != nil {
				return err
			}
			for element := range value.Elements() {
				part.CopyFrom(row)
				if err := path.replace(part, &element); err != nil {
					return err
				}
				env.Emit(part)
			}
			return nil
		})
	}}
}

// maxCopied bounds what one event can become, since all its rows go into one commit.
const maxCopied = 128 << 20

// checkCopies refuses an array that would have rest, the size of the other fields, copied too often.
func checkCopies(array event.Value, rest int) error {
	if mostElements := array.Size() / len("1,"); mostElements*rest <= maxCopied {
		return nil
	}
	copies := 0
	for range array.Elements() {
		copies++
	}
	if copies*rest > maxCopied {
		return fmt.Errorf("%d copies of the other fields' %d bytes are over %dMB: drop the large fields first",
			copies, rest, maxCopied>>20)
	}
	return nil
}
