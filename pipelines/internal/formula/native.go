package formula

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/builtin"

	"github.com/weir/weir/engine/event"
)

// borrow makes a function of one of expr's built-ins, which work on Go's own types.
func borrow(f *builtin.Function) function {
	takes := func(count int) bool {
		if f.Validate != nil {
			_, err := f.Validate(slices.Repeat([]reflect.Type{reflect.TypeFor[any]()}, count))
			return err == nil
		}
		return slices.ContainsFunc(f.Types, func(t reflect.Type) bool { return t.NumIn() == count })
	}
	const several = 5 // no built-in with a fixed number of arguments has as many
	call := func(args []event.Value) (event.Value, error) { return callNative(f, args) }
	borrowed := function{op: operation{many: call}}
	for count := several; count >= 0; count-- {
		if takes(count) {
			borrowed.minArgs, borrowed.maxArgs = count, max(borrowed.maxArgs, count)
		}
	}
	if borrowed.maxArgs == several {
		borrowed.maxArgs = unlimited
	}
	return borrowed
}

// maxNativeGrowth is how many bytes one of expr's built-ins may add to its arguments.
const maxNativeGrowth = maxValueSize / 2

func callNative(f *builtin.Function, args []event.Value) (v event.Value, err error) {
	defer func() {
		if recover() != nil { // how the built-ins refuse a wrong type
			v, err = null, errWrongKind
		}
	}()
	natives := make([]any, len(args))
	for i, arg := range args {
		natives[i] = toNative(arg)
	}
	var result any
	switch {
	case f.Fast != nil:
		result = f.Fast(natives[0])
	case f.Safe != nil:
		result, _, err = f.Safe(maxNativeGrowth, natives...)
	default:
		result, err = f.Func(natives...)
	}
	switch {
	case err == nil:
		return fromNative(result)
	case strings.Contains(err.Error(), "budget"): // expr does not export this error
		return null, errTooLarge
	}
	return null, errWrongKind
}

// toNative converts an argument. Elements other than text and arrays are only
// moved about by the built-ins that we borrow, so they stay as they are and keep their JSON.
func toNative(v event.Value) any {
	if n, ok := wholeNumber(v); ok {
		return int(n)
	}
	if text, ok := asText(v); ok {
		return text
	}
	if number, ok := asNumber(v); ok {
		return number.Float()
	}
	if v.Kind() != event.KindArray {
		return v
	}
	items := []any{}
	for element := range v.Elements() {
		if kind := element.Kind(); kind == event.KindString || kind == event.KindArray {
			items = append(items, toNative(element))
		} else {
			items = append(items, element)
		}
	}
	return items
}

func fromNative(item any) (event.Value, error) {
	switch item := item.(type) {
	case nil:
		return null, nil
	case event.Value:
		return item, nil
	case bool:
		return event.Bool(item), nil
	case int:
		return event.Int(int64(item)), nil
	case float64:
		return event.Float(item), nil
	case string:
		return event.String(item), nil
	case time.Time:
		return instant(item)
	case []string:
		return fromNatives(item)
	case []any:
		return fromNatives(item)
	}
	return null, fmt.Errorf("a value of Go's type %T has no place in an event", item)
}

func fromNatives[T any](items []T) (event.Value, error) {
	values, size := make([]event.Value, len(items)), 0
	for i, item := range items {
		var err error
		if values[i], err = fromNative(item); err != nil {
			return null, err
		}
		size += values[i].Size()
		if size > maxValueSize {
			return null, errTooLarge
		}
	}
	return event.Array(values...), nil
}
