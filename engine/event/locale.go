package event

import "github.com/weir/weir/internal/timetext"

// Locale stands for the way in which a topic writes its times: its time_zone and time_format.
//
// Text that an expression gives carries the locale of the topic that it came from, and an array
// or object hands its own on to what it holds, so that [Value.AsTime] can tell which instant the
// text means. The zero Locale is none: such text is in UTC.
type Locale uint32

func (v Value) canHaveLocale() bool { return v.kind == KindString || v.kind >= KindArray }

// Locale gives the locale of text, an array or an object.
func (v Value) Locale() Locale {
	if !v.canHaveLocale() {
		return 0
	}
	return Locale(v.bits)
}

// In gives v with the locale l, if it is of a kind that has one.
// Use it to keep the locale on a value that is made from another.
func (v Value) In(l Locale) Value {
	if v.canHaveLocale() {
		v.bits = uint64(l)
	}
	return v
}

// textLocale is the locale of v, which must be text.
func (v Value) textLocale() timetext.Locale { return timetext.Locale(v.bits) }
