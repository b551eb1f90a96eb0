package event

import "unsafe"

// Read gives the Field for a member of the objects that f holds, for [Row.Member].
// f must come from [Layout.Read]. Like that, call it before the first row is made.
func (f *Field) Read(name string) *Field {
	if f.members == nil {
		f.members = NewLayout()
	}
	member := f.members.Read(name)
	member.parent = f
	return member
}

// nest holds the members that are read of one field's object, so that one pass finds them all.
type nest struct {
	text  string // of the object
	epoch uint64 // the row's when it was scanned, since a body may lie in a buffer that is used again
	slots []Value
	fault error
}

// Member gives a member of object, or nil. f is from [Field.Read], and object is what [Row.Get]
// gave for the field that f was made from. One pass over the object finds all such members,
// where [Value.Member] makes a pass for each.
func (r *Row) Member(object Value, f *Field) Value {
	if r.nests == nil {
		r.nests = make([]nest, len(r.own))
	}
	n, layout := &r.nests[f.parent.slot], f.parent.members
	if n.epoch != r.epoch || len(n.text) != len(object.text) || unsafe.StringData(n.text) != unsafe.StringData(object.text) {
		if n.slots == nil {
			n.slots = make([]Value, layout.Width())
		}
		n.text, n.epoch, n.fault = object.text, r.epoch, layout.Scan(asBytes(object.text), n.slots)
	}
	if n.fault != nil || object.kind != KindObject { // a computed object may nest deeper than Scan goes
		return object.Member(f.name)
	}
	return n.slots[f.slot]
}
