package event

import (
	"fmt"
	"sync/atomic"
)

// Layout is the set of top-level fields that a Weir file names. Each field that
// is read has a slot, which one pass over a body fills. A Layout grows while the
// file is checked; after that it is only read, from any goroutine.
type Layout struct {
	fields  map[string]*Field
	read    []*Field // by slot
	buckets [bucketCount][]*Field
}

// Field is a top-level field of the rows of one [Layout].
type Field struct {
	// Place is where the file first reads the field, as file:line:column.
	Place string

	name   string
	prefix string // `"name":`
	slot   int    // negative if nothing reads it
	seen   atomic.Bool
}

// Name gives the field's name.
func (f *Field) Name() string { return f.name }

// see loads before it stores, so that cores do not fight over the cache line.
func (f *Field) see() {
	if !f.seen.Load() {
		f.seen.Store(true)
	}
}

// NewLayout makes a layout with no fields.
func NewLayout() *Layout { return &Layout{fields: map[string]*Field{}} }

// Field gives the one Field of this name, to set or drop.
func (l *Layout) Field(name string) *Field {
	f := l.fields[name]
	if f == nil {
		f = &Field{name: name, prefix: String(name).String() + ":", slot: -1}
		l.fields[name] = f
	}
	return f
}

// Read is like Field, and gives the field a slot for [Row.Get] to read.
func (l *Layout) Read(name string) *Field {
	f := l.Field(name)
	if f.slot < 0 {
		f.slot = len(l.read)
		l.read = append(l.read, f)
		l.buckets[bucketOf(name)] = append(l.buckets[bucketOf(name)], f)
	}
	return f
}

// Width is the number of slots.
func (l *Layout) Width() int { return len(l.read) }

// Unseen lists the fields that are read, but that no row has had so far.
func (l *Layout) Unseen() []*Field {
	var unseen []*Field
	for _, f := range l.read {
		if !f.seen.Load() {
			unseen = append(unseen, f)
		}
	}
	return unseen
}

const bucketCount = 256

// bucketOf is a hash that costs far less than a map's. Only the file's own
// names are stored, so events cannot make the buckets long.
func bucketOf(name string) uint8 {
	if name == "" {
		return 0
	}
	return uint8(len(name))*31 + name[0]*7 + name[len(name)-1]
}

func (l *Layout) find(name string) *Field {
	for _, f := range l.buckets[bucketOf(name)] {
		if f.name == name {
			return f
		}
	}
	return nil
}

// Scan checks that body is a JSON object, as [Parse] would, and in the same pass
// fills slots, of which there must be Width. Of fields with one name, the last counts.
func (l *Layout) Scan(body []byte, slots []Value) error {
	clear(slots)
	start := skipSpace(body, 0)
	if at(body, start) != '{' {
		other, err := Parse(body)
		if err != nil {
			return err
		}
		return fmt.Errorf("not a JSON object, but %s", other.kind)
	}
	if end := l.scanObject(body, start, slots); end != len(body) {
		return checkEnd(body, end)
	}
	return nil
}

// scanObject is skipList for the outermost object, keeping the values that are read.
func (l *Layout) scanObject(b []byte, i int, slots []Value) int {
	if i = skipSpace(b, i+1); at(b, i) == '}' {
		return i + 1
	}
	for {
		end, form := skipString(b, i)
		if end < 0 {
			return end
		}
		name := asString(b[i+1 : end-1])
		if form == escaped {
			name = unescape(asString(b[i:end]))
		}
		if i = skipSpace(b, end); at(b, i) != ':' {
			return ^i
		}
		i = skipSpace(b, i+1)
		quoted := at(b, i) == '"'
		if quoted {
			end, form = skipString(b, i)
		} else {
			end = skipValue(b, i, maxDepth-1)
		}
		if end < 0 {
			return end
		}
		if f := l.find(name); f != nil {
			f.see()
			if quoted {
				slots[f.slot] = stringOf(b[i:end], form)
			} else {
				slots[f.slot] = valueOf(b[i:end])
			}
		}
		switch i = skipSpace(b, end); at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case '}':
			return i + 1
		default:
			return ^i
		}
	}
}
