package formula

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/builtin"

	"github.com/weir/weir/engine/event"
)

// builtins gives expr's functions. We borrow its code for most, and have our own
// for those that are common enough to need speed, or where its code would round
// an integer, lose a value's JSON text or follow the order of a Go map.
func builtins() map[string]function {
	all := map[string]function{}
	for _, f := range builtin.Builtins {
		all[f.Name] = borrow(f)
	}
	for name, f := range map[string]func(event.Value) (event.Value, error){
		"len": length, "type": typeName, "string": toString, "int": toInt, "float": toFloat,
		"abs": abs, "ceil": rounding(math.Ceil), "floor": rounding(math.Floor),
		"upper": textual(strings.ToUpper), "lower": textual(strings.ToLower),
		"toJSON": toJSON, "fromJSON": fromJSON, "duration": toDuration, "timezone": timezone(),
		"sum": overArray("sum", sum), "uniq": overArray("uniq", uniq), "fromPairs": overArray("fromPairs", fromPairs),
		"first": elementOf("first", 0), "last": elementOf("last", -1), "groupBy": groupPairs,
		"keys":    overMembers(func(m event.Member) event.Value { return event.String(m.Name) }),
		"values":  overMembers(func(m event.Member) event.Value { return m.Value }),
		"toPairs": overMembers(func(m event.Member) event.Value { return event.Array(event.String(m.Name), m.Value) }),
	} {
		all[name] = function{minArgs: 1, maxArgs: 1, op: operation{one: f}}
	}
	for name, f := range map[string]func([]event.Value) (event.Value, error){
		"min": extreme(-1), "max": extreme(1), "mean": mean, "median": median,
		"merge": merge, "sort": sortArray, "sortBy": sortPairs, "date": date(),
	} {
		all[name] = function{all[name].minArgs, all[name].maxArgs, operation{many: f}}
	}
	for _, name := range []string{"split", "splitAfter"} {
		all[name] = function{all[name].minArgs, all[name].maxArgs, operation{many: limitParts(all[name].op.many)}}
	}
	all["repeat"] = function{minArgs: 2, maxArgs: 2, op: operation{two: repeat}}
	all["get"] = function{minArgs: 2, maxArgs: 2, op: operation{two: member}}
	return all
}

// repeat is bounded by its result alone, where expr's also refuses a count over a million.
func repeat(v, times event.Value) (event.Value, error) {
	text, isText := asText(v)
	n, isWhole := wholeNumber(times)
	switch {
	case !isText || !isWhole || n < 0:
		return null, errWrongKind
	case text != "" && n > maxValueSize/int64(len(text)):
		return null, errTooLarge
	}
	return event.String(strings.Repeat(text, int(n))), nil
}

// limitParts wraps split, so that it refuses to make more than maxItems parts.
func limitParts(split func([]event.Value) (event.Value, error)) func([]event.Value) (event.Value, error) {
	return func(args []event.Value) (event.Value, error) {
		capped := len(args) > 2 && args[2].Int() >= 0 && args[2].Int() <= maxItems
		if !capped && args[0].Size() > maxItems && strings.Count(args[0].Text(), args[1].Text()) > maxItems {
			return null, errTooManyItems
		}
		return split(args)
	}
}

func length(v event.Value) (event.Value, error) {
	switch v.Kind() {
	case event.KindArray:
		return event.Int(countElements(v)), nil
	case event.KindObject:
		return event.Int(int64(len(members(v)))), nil
	}
	text, ok := asText(v)
	if !ok {
		return null, errWrongKind
	}
	return event.Int(int64(utf8.RuneCountInString(text))), nil
}

func typeName(v event.Value) (event.Value, error) { //nolint:unparam // an operation's signature
	return event.String([...]string{
		event.KindBool: "bool", event.KindInt: "int", event.KindFloat: "float", event.KindString: "string",
		event.KindTime: "time.Time", event.KindDuration: "time.Duration", event.KindArray: "array", event.KindObject: "map",
	}[v.Kind()]), nil
}

func toString(v event.Value) (event.Value, error) { //nolint:unparam // an operation's signature
	if v.Kind() == event.KindString {
		return v, nil
	}
	if v.IsBigInteger() {
		return event.String(v.String()), nil
	}
	return event.String(string(v.Bytes())), nil
}

func toInt(v event.Value) (event.Value, error) {
	if v.Kind() == event.KindString {
		text := strings.TrimSpace(v.Text())
		n, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			return event.Int(n), nil
		}
		if errors.Is(err, strconv.ErrRange) {
			return parseBigInteger(text)
		}
	} else if v.Kind() == event.KindInt || v.IsBigInteger() {
		return v, nil
	}
	number, err := toFloat(v)
	if err != nil || number.IsNil() {
		return null, err
	}
	return exact(number.Int(), math.Abs(number.Float()) < 1<<63)
}

func toFloat(v event.Value) (event.Value, error) {
	if number, ok := asNumber(v); ok {
		return event.Float(number.Float()), nil
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(v.Text()), 64)
	if err != nil {
		return null, fmt.Errorf("cannot make a number of %s", describe(v))
	}
	return event.Float(f), nil
}

// numeric makes sure that f gets a number.
func numeric(f func(event.Value) (event.Value, error)) func(event.Value) (event.Value, error) {
	return func(v event.Value) (event.Value, error) {
		number, ok := asNumber(v)
		if !ok {
			return null, errWrongKind
		}
		return f(number)
	}
}

func abs(v event.Value) (event.Value, error) {
	number, ok := asNumber(v)
	switch {
	case !ok:
		return null, errWrongKind
	case number.Float() < 0:
		return negate(v)
	}
	return v, nil
}

func rounding(round func(float64) float64) func(event.Value) (event.Value, error) {
	return numeric(func(v event.Value) (event.Value, error) {
		if v.Kind() == event.KindInt || v.IsBigInteger() {
			return v, nil
		}
		return event.Float(round(v.Float())), nil
	})
}

func textual(f func(string) string) func(event.Value) (event.Value, error) {
	return func(v event.Value) (event.Value, error) {
		text, ok := asText(v)
		if !ok {
			return null, errWrongKind
		}
		return event.String(f(text)), nil
	}
}

func toJSON(v event.Value) (event.Value, error) {
	if v.Size() > maxValueSize {
		return null, errTooLarge
	}
	return event.String(v.String()), nil
}

func fromJSON(v event.Value) (event.Value, error) {
	if v.Kind() != event.KindString {
		return null, errWrongKind
	}
	parsed, err := event.Parse(v.Bytes())
	if err != nil {
		return null, fmt.Errorf("fromJSON cannot read %s: %w", describe(v), err)
	}
	return parsed, nil
}
