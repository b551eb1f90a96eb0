package event

import (
	"maps"
	"slices"
)

// Names lists, each in order, the fields that are read, those that are only set
// or dropped, and the members that are read of any field's objects.
func (l *Layout) Names() (read, others, members []string) {
	for _, name := range slices.Sorted(maps.Keys(l.fields)) {
		f := l.fields[name]
		if f.slot < 0 {
			others = append(others, name)
		} else {
			read = append(read, name)
		}
		if f.members != nil {
			members = append(members, slices.Sorted(maps.Keys(f.members.fields))...)
		}
	}
	return read, others, members
}
