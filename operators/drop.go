package operators

import (
	"strconv"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func dropStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "drop",
		Doc: "Removes fields from each event.\n" +
			"\n" +
			"A field that the event lacks is ignored. `a.b` removes the member `b` of the object `a`,\n" +
			"and also a field whose own name is `a.b`.",
		Example: `- drop: [raw, user.email]`,
	}, buildDrop)
}

func buildDrop(names []string, b flow.Builder) flow.Stage {
	if len(names) == 0 {
		b.Errorf("", `"drop" needs the fields to remove, as in "drop: [raw]"; to leave out events, use "filter"`)
	}
	var fields []*event.Field
	var members []fieldPath
	for i, name := range names {
		if strings.ContainsAny(name, "<>=") {
			b.Warnf(strconv.Itoa(i), `"drop" takes %q as the name of a field; to leave out events, use "filter"`, name)
		}
		fields = append(fields, b.Layout().Field(name))
		if strings.Contains(name, ".") {
			members = append(members, newFieldPath(b.Layout(), name))
		}
	}
	return flow.Stage{DropsFields: true, Open: func(env flow.Env) flow.Operator {
		return flow.OperatorFunc(func(row *event.Row) error {
			if err := row.Check(); err != nil {
				return err
			}
			for _, member := range members {
				if err := member.replace(row, nil); err != nil {
					return err
				}
			}
			for _, field := range fields {
				row.Drop(field)
			}
			env.Emit(row)
			return nil
		})
	}}
}
