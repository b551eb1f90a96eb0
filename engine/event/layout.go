package event

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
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
	shapes  [2]atomic.Pointer[shape] // of recent bodies: a join reads two kinds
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
	head   uint64
	next   *Field // in its bucket

	members *Layout // those that are read of its objects
	parent  *Field  // if it is such a member
}

// Name gives the field's name.
func (f *Field) Name() string { return f.name }

type flag struct{ atomic.Bool }

// raise loads before it stores, so that cores do not fight over the cache line.
func (f *flag) raise() {
	if !f.Load() {
		f.Store(true)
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
		f.next, *bucket = *bucket, f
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
		if f.missed.Load() && !f.seen.Load() {
			unseen = append(unseen, f)
		}
	}
	return unseen
}

// Scan finds fields by the head of their name, its first eight bytes as a word,
// which costs far less than a map. Only the file's own names are stored, so
// events cannot make the buckets long.
const (
	headSize    = 8
	bucketCount = 256
)

func headOf(name string) uint64 {
	var head [headSize]byte
	copy(head[:], name)
	return binary.LittleEndian.Uint64(head[:])
}

func bucketOf(name string, head uint64) uint8 {
	return uint8((head + uint64(len(name))) * 0x9e3779b97f4a7c15 >> 56)
}

func (l *Layout) find(name string, head uint64) *Field {
	f := l.buckets[bucketOf(name, head)]
	for f != nil && (f.head != head || len(f.name) != len(name) || len(name) > headSize && f.name != name) {
		f = f.next
	}
	return f
}

// Scan checks that body is a JSON object, as [Parse] would, and in the same pass fills slots
// for [Row.LoadScanned]. There must be [Layout.Width] of them, and after an error they hold
// nothing of use. Of fields with one name, the last counts. Scan is safe for concurrent use.
func (l *Layout) Scan(body []byte, slots []Value) error {
	known := 0
	for ; known < len(l.shapes); known++ {
		if s := l.shapes[known].Load(); s == nil {
			break
		} else if s.scan(body, slots) {
			return nil
		}
	}
	clear(slots)
	err := l.scanInFull(body, slots)
	if known == len(l.shapes) {
		known = rand.IntN(len(l.shapes) * relearnOneIn)
	}
	if err == nil && known < len(l.shapes) {
		l.shapes[known].Store(l.shapeOf(body))
	}
	return err
}

func (l *Layout) scanInFull(body []byte, slots []Value) error {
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
		// Most names are plain and have the colon right after them.
		var f *Field
		if end := skipPlain(b, i+1); at(b, i) == '"' && at(b, end) == '"' && at(b, end+1) == ':' && i+headSize < len(b) {
			name := asString(b[i+1 : end])
			head := binary.LittleEndian.Uint64(b[i+1:]) & (1<<(8*uint(len(name))) - 1)
			f, i = l.find(name, head), end+2
		} else if f, i = l.scanName(b, i); i < 0 {
			return i
		}
		i = skipSpace(b, i)
		switch {
		case f != nil:
			f.seen.raise()
			i = scanValue(b, i, &slots[f.slot])
		case at(b, i) == '"':
			i, _ = skipString(b, i)
		default:
			i = skipValue(b, i, maxDepth-1)
		}
		if i < 0 {
			return i
		}
		switch i = skipSpace(b, i); at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case '}':
			return i + 1
		default:
			return ^i
		}
	}
}

// scanName skips a name and its colon, and finds the field if it is one that is read.
func (l *Layout) scanName(b []byte, i int) (*Field, int) {
	end, form := skipString(b, i)
	if end < 0 {
		return nil, end
	}
	colon := skipSpace(b, end)
	if at(b, colon) != ':' {
		return nil, ^colon
	}
	name := stringOf(b[i:end], form).Text()
	return l.find(name, headOf(name)), colon + 1
}

// scanValue is skipValue that keeps the value. It reads text and small integers only once.
func scanValue(b []byte, i int, slot *Value) int {
	if at(b, i) == '"' {
		if end := skipPlain(b, i+1); at(b, end) == '"' {
			*slot = stringOf(b[i:end+1], plain)
			return end + 1
		}
		end, form := skipString(b, i)
		if end >= 0 {
			*slot = stringOf(b[i:end], form)
		}
		return end
	}
	start := i
	if at(b, i) == '-' {
		start++
	}
	n, end := int64(0), start
	for ; isDigit(at(b, end)); end++ {
		n = n*10 + int64(b[end]-'0')
	}
	if c := at(b, end); (c == ',' || c == '}') && (end == start+1 || end > start && end-start <= shortNumber && b[start] != '0') {
		*slot = Value{kind: KindInt, text: asString(b[i:end]), bits: uint64(n * int64(1-2*(start-i)))}
	} else if end = skipValue(b, i, maxDepth-1); end >= 0 {
		*slot = valueOf(b[i:end])
	}
	return end
}
