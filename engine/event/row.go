package event

import (
	"bytes"
	"slices"
)

// Row is an event on its way through a pipeline's steps.
//
// Its body is a JSON text that never changes, with a list of edits laid over it;
// the two are merged only when someone asks for the bytes. Once the text has been
// scanned, the slots hold the present value of each field that is read, edits included.
type Row struct {
	// Event is the event as it was published. It is nil after Start.
	Event *Event
	Time  Time
	Key   []byte
	// Clock is the clock of the event's partition just before the event came. At MinTime the row is never late.
	Clock Time
	// Turn grows with each row that reaches a step, and orders rows of one Time.
	Turn uint64
	// Vars holds an expression's variables. Assign it before evaluating one.
	Vars []Value
	// KeysAsWritten says that the pipeline's state began in store format 1, where each spelling of
	// a time is a key of its own. A step must then leave out [Value.InstantKey] and [Value.InUTC]
	// to find the keys that it stored there. Weir fills it in.
	KeysAsWritten bool

	layout     *Layout
	base       []byte // the JSON text under the edits
	edits      []edit
	merged     []byte // base with the edits, once Body has been asked for
	scanned    bool
	scanErr    error   // why base is not an object
	slots      []Value // own, or those given to LoadScanned
	own        []Value
	times      *recentTimes    // nil until a time is written
	objects    []scannedObject // by slot; nil until a member is read
	generation uint64          // grows each time that base is replaced
}

// edit sets or drops a field. A field that was dropped and set again has one of each, in that order.
type edit struct {
	field   *Field
	value   Value
	dropped bool
}

const emptyObject = "{}"

// NewRow makes an empty row. No field may be given a slot afterwards.
func (l *Layout) NewRow() *Row {
	r := &Row{layout: l, own: make([]Value, l.Width())}
	r.Start(0)
	return r
}

// Load makes r the row of e. The body is not looked at until a field is needed.
func (r *Row) Load(e *Event) {
	r.Event, r.Time, r.Key, r.Clock = e, e.Time, e.Key, MinTime
	r.rebase(e.Body)
}

// LoadScanned is Load with the slots that [Layout.Scan] of r's layout has filled from e's body
// without an error. The row keeps them until it is loaded again, and writes its edits to them.
func (r *Row) LoadScanned(e *Event, slots []Value) {
	r.Load(e)
	r.slots, r.scanned = slots, true
}

// Start makes r an empty object at the given time, with no Event and no Key.
func (r *Row) Start(at Time) {
	r.Event, r.Time, r.Key, r.Clock = nil, at, nil, MinTime
	r.Clear()
}

// Clear makes the body an empty object.
func (r *Row) Clear() {
	r.rebase(asBytes(emptyObject))
	clear(r.own)
	r.slots, r.scanned = r.own, true
}

// Replace makes v's JSON the body.
func (r *Row) Replace(v Value) {
	if v.kind == KindObject {
		r.rebase(asBytes(v.text))
	} else {
		r.rebase(v.AppendJSON(nil))
	}
}

// rebase replaces the body, and discards the edits and what was scanned.
func (r *Row) rebase(body []byte) {
	r.base, r.edits, r.merged, r.scanned, r.scanErr = body, r.edits[:0], nil, false, nil
	r.generation++
}

// Check says why the body is not a JSON object, if it is not.
func (r *Row) Check() error {
	if !r.scanned {
		r.scan()
	}
	return r.scanErr
}

// scan stays a call so that Check and Get, which are on every path, are small enough to inline.
//
//go:noinline
func (r *Row) scan() {
	r.slots, r.scanned = r.own, true
	r.scanErr = r.layout.Scan(r.base, r.slots)
	if r.scanErr != nil {
		clear(r.slots)
	}
}

// Get gives the value of a field from [Layout.Read], which is nil if the row has
// no such field. It fails as Check does.
func (r *Row) Get(f *Field) (Value, error) {
	if !r.scanned {
		r.scan()
	}
	if r.slots[f.slot].IsNil() && r.scanErr == nil {
		f.missed.set()
	}
	return r.slots[f.slot], r.scanErr
}

// Set replaces a field where it stands, or adds it last. It does nothing to a row that fails Check.
func (r *Row) Set(f *Field, v Value) {
	if r.Check() != nil {
		return
	}
	r.store(f, v)
	if !v.IsNil() {
		f.seen.set()
	}
	for i := range r.edits {
		if e := &r.edits[i]; e.field == f && !e.dropped {
			e.value = v
			return
		}
	}
	r.edits = append(r.edits, edit{})
	e := &r.edits[len(r.edits)-1]
	e.field, e.value = f, v // in place: building the edit first costs a copy
}

// Drop removes a field. It does nothing to a row that fails Check.
func (r *Row) Drop(f *Field) {
	if r.Check() == nil {
		r.store(f, Value{})
		r.edits = slices.DeleteFunc(r.edits, func(e edit) bool { return e.field == f })
		r.edits = append(r.edits, edit{field: f, dropped: true})
	}
}

// store keeps the slots in step with an edit.
func (r *Row) store(f *Field, v Value) {
	if f.slot >= 0 {
		r.slots[f.slot] = v
	}
	r.merged = nil
}

// Body gives the body, which is read-only. With no edits it is the bytes as published.
func (r *Row) Body() []byte {
	if len(r.edits) == 0 {
		return r.base
	}
	if r.merged == nil {
		size := len(r.base)
		for _, e := range r.edits {
			size += len(e.field.prefix) + e.value.Size()
		}
		r.merged = slices.Clip(r.AppendBody(make([]byte, 0, size)))
	}
	return r.merged
}

// AppendBody appends what Body would give.
func (r *Row) AppendBody(dst []byte) []byte {
	switch {
	case len(r.edits) == 0:
		return append(dst, r.base...)
	case r.merged != nil:
		return append(dst, r.merged...)
	}
	dst = append(dst, '{')
	if len(r.base) > len(emptyObject) {
		return closeList(r.appendMerged(dst), '}')
	}
	for i := range r.edits {
		dst = r.appendEdit(dst, &r.edits[i])
	}
	return closeList(dst, '}')
}

func (r *Row) appendMerged(dst []byte) []byte {
	written := make([]int, 0, 16) // the edits that took the place of a field in base
	walkObject(r.base, func(name Value, value []byte) bool {
		switch i := r.editOf(name.Text()); {
		case i < 0:
			dst = append(append(append(name.AppendJSON(dst), ':'), value...), ',')
		case !slices.Contains(written, i):
			dst = r.appendEdit(dst, &r.edits[i])
			written = append(written, i)
		}
		return true
	})
	for i := range r.edits {
		if !slices.Contains(written, i) {
			dst = r.appendEdit(dst, &r.edits[i])
		}
	}
	return dst
}

func (r *Row) editOf(name string) int {
	for i := range r.edits {
		if r.edits[i].field.name == name {
			return i
		}
	}
	return -1
}

func (r *Row) appendEdit(dst []byte, e *edit) []byte {
	if e.dropped {
		return dst
	}
	dst = append(dst, e.field.prefix...)
	if e.value.kind != KindTime {
		return append(e.value.AppendJSON(dst), ',')
	}
	if r.times == nil {
		r.times = new(recentTimes)
	}
	return append(append(dst, r.times.json(e.value.Time())...), ',')
}

// Value gives the whole body, which may be any JSON.
func (r *Row) Value() (Value, error) {
	if r.Check() != nil {
		return Parse(r.base)
	}
	return Value{kind: KindObject, text: asString(bytes.TrimSpace(r.Body()))}, nil
}

// CopyFrom makes r like other, a row of the same layout, in all but Vars. Later
// edits of one do not show in the other.
func (r *Row) CopyFrom(other *Row) {
	r.Event, r.Time, r.Key, r.Clock, r.Turn = other.Event, other.Time, other.Key, other.Clock, other.Turn
	r.base, r.merged, r.scanned, r.scanErr = other.base, other.merged, other.scanned, other.scanErr
	r.edits = append(r.edits[:0], other.edits...)
	if other.scanned {
		copy(r.own, other.slots)
		r.slots = r.own
	}
}
