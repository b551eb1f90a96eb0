package formula

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/spelling"
)

func unaryOperation(operator string) operation {
	switch operator {
	case "-":
		return operation{one: negate}
	case "+":
		return operation{name: operator, one: numeric(func(v event.Value) (event.Value, error) { return v, nil })}
	}
	return operation{takesNil: true, one: func(v event.Value) (event.Value, error) {
		holds, err := truth(v, nil)
		return event.Bool(!holds), err
	}}
}

func binaryOperation(operator string) operation {
	switch operator {
	case "+":
		return operation{two: add}
	case "-":
		return operation{two: subtract}
	case "*":
		return operation{two: multiply}
	case "/":
		return operation{two: divide}
	case "%":
		return operation{two: remainder}
	case "**", "^":
		return operation{two: power}
	case "..":
		return operation{two: makeRange, name: operator}
	case "in":
		return operation{two: in, takesNil: true}
	case "<":
		return ordering(-1, -1)
	case "<=":
		return ordering(-1, 0)
	case ">":
		return ordering(1, 1)
	case ">=":
		return ordering(0, 1)
	}
	return textTest(operator)
}

// ordering holds when order gives a sign from least to most.
func ordering(least, most int) operation {
	return operation{takesNil: true, two: func(a, b event.Value) (event.Value, error) {
		if a.IsNil() || b.IsNil() {
			return event.Bool(false), nil
		}
		sign, err := order(a, b)
		return event.Bool(sign >= least && sign <= most), err
	}}
}

// equality is == or !=. It calls warn the first time that it meets text beside a number.
func equality(wanted bool, warn func(a, b event.Value)) operation {
	var warned atomic.Bool
	return operation{takesNil: true, two: func(a, b event.Value) (event.Value, error) {
		switch {
		case a.Kind() != b.Kind():
		case a.Kind() != event.KindString:
			return event.Bool(event.Equal(a, b) == wanted), nil
		case !a.MayBeTime() || !b.MayBeTime():
			return event.Bool((a.Text() == b.Text()) == wanted), nil
		case a.Locale() == b.Locale():
			sign, _ := event.Compare(a, b) // two texts always compare
			return event.Bool((sign == 0) == wanted), nil
		}
		mixed := a.IsNumber() && b.Kind() == event.KindString || b.IsNumber() && a.Kind() == event.KindString
		if mixed && !warned.Load() && !warned.Swap(true) {
			warn(a, b)
		}
		return event.Bool(equal(a, b) == wanted), nil
	}}
}

// equalityToText is equality with fixed text that is not a time, which is the commonest condition of all.
func equalityToText(text string, wanted bool, warn func(a, b event.Value)) operation {
	general := equality(wanted, warn).two
	return operation{takesNil: true, two: func(a, b event.Value) (event.Value, error) {
		if a.Kind() == event.KindString {
			return event.Bool((a.Text() == text) == wanted), nil
		}
		return general(a, b)
	}}
}

// textTest is contains, startsWith, endsWith or matches.
func textTest(operator string) operation {
	test := map[string]func(text, part string) bool{
		"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
	}[operator]
	patterns := newCache(compileRegex)
	return operation{name: operator, takesNil: true, two: func(a, b event.Value) (event.Value, error) {
		text, part, ok := both(asText, a, b)
		switch {
		case a.IsNil() || b.IsNil():
			return event.Bool(false), nil
		case !ok:
			return null, errWrongKind
		case test != nil:
			return event.Bool(test(text, part)), nil
		}
		pattern, err := patterns.get(part)
		return event.Bool(err == nil && pattern.MatchString(text)), err
	}}
}

func in(wanted, collection event.Value) (event.Value, error) {
	found := false
	switch collection.Kind() {
	case event.KindNil:
	case event.KindArray:
		for element := range collection.Elements() {
			if equal(wanted, element) {
				found = true
				break
			}
		}
	case event.KindObject:
		key := string(wanted.Bytes())
		for name := range collection.Members() {
			found = found || name == key && !wanted.IsNil()
		}
	default:
		return null, fmt.Errorf(`"in" looks in an array or object, not in %s; `+
			`to look in text, use "contains"`, describe(collection))
	}
	return event.Bool(found), nil
}

// inConstants is in for an array that is fixed in the file, and may be long.
func inConstants(array event.Value) func(event.Value) (event.Value, error) {
	all, texts, ints := elements(array), map[string]bool{}, map[int64]bool{}
	instants := map[time.Time]bool{}
	for _, element := range all {
		if n, ok := wholeNumber(element); ok {
			ints[n] = true
		} else if t, ok := element.AsTime(); ok {
			instants[t.UTC()] = true
		} else if element.Kind() == event.KindString {
			texts[element.Text()] = true
		}
	}
	hasTimes := len(instants) > 0
	return func(wanted event.Value) (event.Value, error) {
		switch wanted.Kind() {
		case event.KindString:
			if found := texts[wanted.Text()]; found || !hasTimes {
				return event.Bool(found), nil
			}
			if wanted.Locale() == array.Locale() {
				t, ok := wanted.AsTime()
				return event.Bool(ok && instants[t.UTC()]), nil
			}
		case event.KindInt:
			return event.Bool(ints[wanted.Int()]), nil
		}
		locale := cmp.Or(wanted.Locale(), array.Locale())
		isWanted := func(element event.Value) bool { return equal(wanted, element.In(locale)) }
		return event.Bool(slices.ContainsFunc(all, isWanted)), nil
	}
}

// inRange is args[0] in args[1]..args[2], without making the range.
func inRange(args []event.Value) (event.Value, error) {
	if args[1].IsNil() || args[2].IsNil() {
		return event.Bool(false), nil
	}
	first, last, ok := both(wholeNumber, args[1], args[2])
	if !ok {
		return null, errWrongKind
	}
	number, _ := asNumber(args[0])
	n, ok := wholeNumber(number)
	return event.Bool(ok && first <= n && n <= last), nil
}

const maxRange = 1_000_000

func makeRange(a, b event.Value) (event.Value, error) {
	first, last, ok := both(wholeNumber, a, b)
	switch {
	case !ok:
		return null, errWrongKind
	case last < first:
		return event.Array(), nil
	case uint64(last-first) >= maxRange:
		return null, fmt.Errorf("the range %d..%d has more than %d numbers", first, last, maxRange)
	}
	numbers := make([]event.Value, last-first+1)
	for i := range numbers {
		numbers[i] = event.Int(first + int64(i))
	}
	return event.Array(numbers...), nil
}

// member is base.key or base[key]. What is not there is nil.
func member(base, key event.Value) (event.Value, error) {
	index, isIndex := wholeNumber(key)
	switch kind := base.Kind(); {
	case kind == event.KindObject && key.Kind() == event.KindString:
		return base.Member(key.Text()), nil
	case kind == event.KindObject:
		return base.Member(string(key.Bytes())), nil
	case kind == event.KindArray && isIndex:
		return elementAt(base, index), nil
	case kind == event.KindString && isIndex:
		characters := []rune(base.Text())
		if index < 0 {
			index += int64(len(characters))
		}
		if index < 0 || index >= int64(len(characters)) {
			return null, nil
		}
		return event.String(string(characters[index])), nil
	}
	return null, fmt.Errorf("%s has no member %s", describe(base), spelling.Shorten(key.String(), 40))
}

// elementAt counts from the end for a negative index.
func elementAt(array event.Value, index int64) event.Value {
	if index < 0 {
		index += countElements(array)
	}
	for element := range array.Elements() {
		if index == 0 {
			return element
		}
		index--
	}
	return null
}

// slice is args[0][args[1]:args[2]], of an array's elements or of text's characters.
func slice(args []event.Value) (event.Value, error) {
	from, to, ok := both(wholeNumber, args[1], args[2])
	if text, isText := asText(args[0]); ok && isText {
		return event.String(string(between([]rune(text), from, to))), nil
	}
	if !ok || args[0].Kind() != event.KindArray {
		return null, fmt.Errorf("cannot slice %s: that takes text or an array, and whole numbers", describe(args[0]))
	}
	return event.Array(between(elements(args[0]), from, to)...), nil
}

func between[T any](items []T, from, to int64) []T {
	place := func(i int64) int64 {
		if i < 0 {
			return max(0, i+int64(len(items)))
		}
		return min(i, int64(len(items)))
	}
	return items[min(place(from), place(to)):place(to)]
}
