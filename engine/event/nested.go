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

// scannedObject holds the members that are read of one field's object, so that one pass finds them all.
type scannedObject struct {
	text       string // of the object
	generation uint64 // the row's when it was scanned, since a body may lie in a buffer that is used again
	slots      []Value
	scanErr    error
}

// Member gives a member of object, or nil. f is from [Field.Read], and object is what [Row.Get]
// gave for the field that f was made from. One pass over the object finds all such members,
// where [Value.Member] makes a pass for each.
func (r *Row) Member(object Value, f *Field) Value {
	if r.objects == nil {
		r.objects = make([]scannedObject, len(r.own))
	}
	n, layout := &r.objects[f.parent.slot], f.parent.members
	if n.generation != r.generation || !isSameMemory(n.text, object.text) {
		if n.slots == nil {
			n.slots = make([]Value, layout.Width())
		}
		n.text, n.generation = object.text, r.generation
		n.scanErr = layout.Scan(asBytes(object.text), n.slots)
	}
	if n.scanErr != nil || object.kind != KindObject { // a computed object may nest deeper than Scan goes
		return object.Member(f.name)
	}
	return n.slots[f.slot]
}

func isSameMemory(a, b string) bool {
	return len(a) == len(b) && unsafe.StringData(a) == unsafe.StringData(b)
}
