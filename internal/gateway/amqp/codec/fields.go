package codec

import (
	"fmt"
	"math"
	"slices"
)

// Fields reads a list item by item. Past its end the items are null. An item
// of the wrong type reads as null too, and Err then tells of the first.
type Fields struct {
	items []byte
	read  int
	err   error
}

// Fields starts to read a list. Null is one with no items.
func (v Value) Fields() Fields {
	if t := v.Type(); t != List && t != Null {
		return Fields{err: fmt.Errorf("it holds a %s in place of a list", t)}
	}
	return Fields{items: v.items(List)}
}

// Err gives the first fault.
func (f *Fields) Err() error { return f.err }

// More reports whether items are left.
func (f *Fields) More() bool { return len(f.items) > 0 }

func (f *Fields) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf("field %d %s", f.read, fmt.Sprintf(format, args...))
	}
}

// Next gives an item that is null or has one of the types, or any type if none is given.
func (f *Fields) Next(allowed ...Type) (v Value) {
	f.read++
	if f.More() {
		v, f.items = next(f.items)
	}
	if len(allowed) > 0 && !v.IsNull() && !slices.Contains(allowed, v.Type()) {
		f.fail("is a %s, and not a %s", v.Type(), string(allowed[0]))
		return nil
	}
	return v
}

// Skip passes over n items.
func (f *Fields) Skip(n int) {
	for range n {
		f.Next()
	}
}

// Bool gives false for null.
func (f *Fields) Bool() bool { return f.Next(Boolean).Bool() }

// Text gives a string or a symbol.
func (f *Fields) Text() string { return f.Next(String, Symbol).Text() }

// Optional gives an unsigned number of up to 32 bits, and whether there is one.
func (f *Fields) Optional() (n uint32, present bool) {
	number, present := f.Next(Uint, Ushort, Ubyte, Ulong).Uint()
	if number > math.MaxUint32 {
		f.fail("is too large")
	}
	return uint32(number), present
}

// Or is Optional with a default.
func (f *Fields) Or(absent uint32) uint32 {
	if n, present := f.Optional(); present {
		return n
	}
	return absent
}

// Required is Optional for a number that must be there.
func (f *Fields) Required() uint32 {
	n, present := f.Optional()
	if !present {
		f.fail("is missing")
	}
	return n
}
