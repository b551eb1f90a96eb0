package operators

import (
	"regexp"
	"strings"

	"github.com/weir/weir/engine/event"
)

// plainPath matches an expression that is no more than a field, as a or a.b.c.
var plainPath = regexp.MustCompile(`^[\pL_][\pL\pN_]*(\.[\pL_][\pL\pN_]*)*$`)

// fieldPath is a field of a row, or a member nested in one.
type fieldPath struct {
	field   *event.Field
	members []string
}

func newFieldPath(layout *event.Layout, dotted string) fieldPath {
	names := strings.Split(dotted, ".")
	return fieldPath{layout.Read(names[0]), names[1:]}
}

// replace puts value at the path. A nested member is removed if value is nil,
// and is not made if the row lacks it.
func (p fieldPath) replace(row *event.Row, value *event.Value) error {
	if len(p.members) == 0 {
		row.Set(p.field, *value)
		return nil
	}
	object, err := row.Get(p.field)
	if object.Kind() == event.KindObject {
		row.Set(p.field, replaceMember(object, p.members, value))
	}
	return err
}

func replaceMember(object event.Value, path []string, value *event.Value) event.Value {
	if object.Kind() != event.KindObject {
		return object
	}
	var members []event.Member
	for name, member := range object.Members() {
		switch {
		case name != path[0]:
		case len(path) > 1:
			member = replaceMember(member, path[1:], value)
		case value == nil:
			continue
		default:
			member = *value
		}
		members = append(members, event.Member{Name: name, Value: member})
	}
	return event.Object(members...)
}
