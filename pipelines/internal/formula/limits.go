package formula

import (
	"fmt"
	"strings"

	"github.com/weir/weir/engine/event"
)

// maxValueSize bounds the text, arrays and objects that expressions build.
const maxValueSize = 64 << 20

var errTooLarge = fmt.Errorf("the result would be larger than %d MB", maxValueSize>>20)

// maxItems bounds what is taken apart, as an item then needs far more memory than its text.
const maxItems = 2_000_000

var errTooManyItems = fmt.Errorf("it would handle more than %d elements at once", maxItems)

// checkItems counts the elements and members of values, at any depth, by their commas.
func checkItems(values ...event.Value) error {
	size, items := 0, 0
	for _, v := range values {
		size += v.Size()
	}
	if size < maxItems*len("1,") {
		return nil
	}
	for _, v := range values {
		if v.Kind() == event.KindArray || v.Kind() == event.KindObject {
			items += strings.Count(v.String(), ",")
		}
	}
	if items > maxItems {
		return errTooManyItems
	}
	return nil
}

// maxWaiting is how many computed values closures may keep while they compute
// another. A term that needs more runs on the VM, which counts their sizes.
const maxWaiting = 6

// countWaiting gives the most computed values that wait at once while t is evaluated.
func (t *term) countWaiting() (most int) {
	earlier := 0
	for _, arg := range t.args {
		if len(arg.args) == 0 {
			continue
		}
		most = max(most, earlier+arg.waiting)
		if t.form == formApply {
			earlier = 1 // the arguments of one operation share a size limit, and so count as one
		}
	}
	return most
}

// keepsFolded reports whether a constant that was computed at compile time may be kept. The
// constants of an expression stay in proportion to its text; larger ones are computed for each event.
func (r *resolver) keepsFolded(v event.Value) bool {
	const small, room, perByte = 1 << 10, 8 << 10, 16
	if v.Size() <= small {
		return true
	}
	r.folded += v.Size()
	return r.folded <= room+perByte*len(r.text)
}
