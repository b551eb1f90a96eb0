package formula

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/spelling"
)

// errWrongKind is what a function returns for arguments of the wrong kind.
// [operation.explain] turns it into a message that names the function and the arguments.
var errWrongKind = errors.New("the arguments do not fit")

func (op *operation) explain(err error, args ...event.Value) error {
	if !errors.Is(err, errWrongKind) {
		return err
	}
	var described []string
	for _, arg := range args[:min(len(args), 4)] {
		described = append(described, describe(arg))
	}
	return fmt.Errorf("%s cannot take %s", op.name, strings.Join(described, " and "))
}

// describe names a value in a message, like `text ("abc")`.
func describe(v event.Value) string {
	if v.IsNil() {
		return "nil"
	}
	return fmt.Sprintf("%s (%s)", v.Kind(), spelling.Shorten(v.String(), 40))
}

// mismatch says that a and b do not go together, and adds a hint on how to convert them. format has a verb for each.
func mismatch(format string, a, b event.Value) error {
	has := func(kind event.Kind) bool { return a.Kind() == kind || b.Kind() == kind }
	hint := ""
	switch hasNumber := a.IsNumber() || b.IsNumber(); {
	case hasNumber && has(event.KindString):
		hint = "; float(x) makes a number of text, and string(x) text of a number"
	case hasNumber && has(event.KindTime):
		hint = "; date(x) makes a time of a number, and duration(x) a duration"
	}
	return errors.New(fmt.Sprintf(format, describe(a), describe(b)) + hint)
}

// suggestion proposes the known name nearest to name, if one is near.
func suggestion(name string, known iter.Seq[string]) string {
	best, ok := spelling.Nearest(name, slices.Sorted(known))
	if !ok {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// wrongCount says why a function cannot take so many arguments, or nothing if it can.
func wrongCount(name string, count, least, most int) string {
	var wanted string
	switch {
	case count >= least && (count <= most || most == unlimited):
		return ""
	case most == unlimited:
		wanted, most = fmt.Sprintf("at least %d", least), least
	case least == most:
		wanted = fmt.Sprint(least)
	default:
		wanted = fmt.Sprintf("%d to %d", least, most)
	}
	noun := "arguments"
	if least == 1 && most == 1 {
		noun = "argument"
	}
	return fmt.Sprintf("%q takes %s %s, not %d", name, wanted, noun, count)
}
