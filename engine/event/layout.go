package event

import (
	"maps"
	"slices"
	"sync/atomic"
)

// Layout is the set of top-level fields that a Weir file names. Each field that
// is read has a slot, which one pass over a body fills. A Layout grows while the
// file is checked; after that any goroutine may use it.
type Layout struct {
	fields  map[string]*Field
	read    []*Field // by slot
	buckets [bucketCount]*Field
	shapes  [2]atomic.Pointer[shape] // of recent bodies; two, because a join reads two topics
}

// Field is a top-level field of the rows of one [Layout].
type Field struct {
	// Place is where an expression of the file first reads the field, as file:line:column,
	// for messages about it. It is empty if none does. Weir fills it in.
	Place string

	name   string
	prefix string // `"name":`
	slot   int    // negative if nothing reads it
	seen   flag   // a row has had it
	missed flag   // it has been read as nil
	head   uint64 // the name's first bytes
	next   *Field // in its bucket

	members *Layout // the members that are read of its objects
	parent  *Field  // set if it is itself such a member
}

// Name gives the field's name.
func (f *Field) Name() string { return f.name }

// flag is set once and stays so.
type flag struct{ value atomic.Bool }

func (f *flag) isSet() bool { return f.value.Load() }

// set loads before it stores, so that cores do not fight over the cache line.
func (f *flag) set() {
	if !f.value.Load() {
		f.value.Store(true)
	}
}

// NewLayout makes a layout with no fields.
func NewLayout() *Layout { return &Layout{fields: map[string]*Field{}} }

// Field gives the one Field of this name, to set or drop.
func (l *Layout) Field(name string) *Field {
	f := l.fields[name]
	if f == nil {
		f = &Field{name: name, prefix: String(name).String() + ":", slot: -1, head: headOf(name)}
		l.fields[name] = f
	}
	return f
}

// Read is like Field, and gives the field a slot for [Row.Get] to read.
func (l *Layout) Read(name string) *Field {
	f := l.Field(name)
	if f.slot < 0 {
		f.slot = len(l.read)
		clear(l.shapes[:])
		l.read = append(l.read, f)
		bucket := &l.buckets[bucketOf(name, f.head)]
		f.next = *bucket
		*bucket = f
	}
	return f
}

// Width is the number of fields that are read, and so of the slots that [Layout.Scan] fills.
func (l *Layout) Width() int { return len(l.read) }

// Names lists what the parts have named so far: the fields that are read, those that are only
// set or dropped, and the members that are read of any field's objects. All come by field name.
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

// Unseen lists the fields that [Row.Get] has been asked for, but that no row has had so far.
// Their names are likely to be misspelled.
func (l *Layout) Unseen() []*Field {
	var unseen []*Field
	for _, f := range l.read {
		if f.missed.isSet() && !f.seen.isSet() {
			unseen = append(unseen, f)
		}
	}
	return unseen
}
