package formula

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
)

// method is one of Go's methods on times and durations, which expr offers. A name may be on both.
type method struct {
	args       int
	onTime     func(t time.Time, args []event.Value) (event.Value, error)
	onDuration func(d time.Duration, args []event.Value) (event.Value, error)
}

var methods = map[string]method{
	"Year": timePart(time.Time.Year), "Month": timePart(time.Time.Month), "Day": timePart(time.Time.Day),
	"Hour": timePart(time.Time.Hour), "Minute": timePart(time.Time.Minute), "Second": timePart(time.Time.Second),
	"Nanosecond": timePart(time.Time.Nanosecond),
	"Weekday":    timePart(time.Time.Weekday), "YearDay": timePart(time.Time.YearDay),
	"Unix": timePart(time.Time.Unix), "UnixMilli": timePart(time.Time.UnixMilli),
	"UnixMicro": timePart(time.Time.UnixMicro), "UnixNano": timePart(time.Time.UnixNano),

	"Before": timeOrder(-1), "Equal": timeOrder(0), "After": timeOrder(1),
	"Add":     {args: 1, onTime: withDuration(time.Time.Add)},
	"Sub":     {args: 1, onTime: timeSub},
	"AddDate": {args: 3, onTime: addDate},
	"Format":  {args: 1, onTime: formatByLayout},
	"UTC":     {onTime: func(t time.Time, _ []event.Value) (event.Value, error) { return instant(t) }},

	"Round":    {1, withDuration(time.Time.Round), durationWith(time.Duration.Round)},
	"Truncate": {1, withDuration(time.Time.Truncate), durationWith(time.Duration.Truncate)},

	"Hours": durationIn(time.Hour), "Minutes": durationIn(time.Minute), "Seconds": durationIn(time.Second),
	"Milliseconds": durationCount(time.Millisecond), "Microseconds": durationCount(time.Microsecond),
	"Nanoseconds": durationCount(time.Nanosecond),
	"Abs": {onDuration: func(d time.Duration, _ []event.Value) (event.Value, error) {
		return event.Duration(d.Abs()), nil
	}},
	"String": {
		onTime:     func(t time.Time, _ []event.Value) (event.Value, error) { return event.String(t.String()), nil },
		onDuration: func(d time.Duration, _ []event.Value) (event.Value, error) { return event.String(d.String()), nil },
	},
}

// nameLayouts lets t.Weekday().String() and t.Month().String() give names.
var nameLayouts = map[string]string{"Weekday": "Monday", "Month": "January"}

// asMethodCall takes apart receiver.name(args). For any other node the name is empty.
func asMethodCall(node ast.Node) (receiver ast.Node, name string, args []ast.Node) {
	if chain, ok := node.(*ast.ChainNode); ok {
		node = chain.Node
	}
	if call, ok := node.(*ast.CallNode); ok {
		if callee, ok := call.Callee.(*ast.MemberNode); ok {
			if property, ok := callee.Property.(*ast.StringNode); ok {
				return callee.Node, property.Value, call.Arguments
			}
		}
	}
	return nil, "", nil
}

func (r *resolver) method(node ast.Node) *term {
	receiver, name, args := asMethodCall(node)
	if inner, part, _ := asMethodCall(receiver); name == "String" && len(args) == 0 && nameLayouts[part] != "" {
		receiver, name, args = inner, "Format", []ast.Node{&ast.StringNode{Value: nameLayouts[part]}}
	}
	m, known := methods[name]
	switch problem := wrongCount(name, len(args), m.args, m.args); {
	case name == "In":
		return r.fail(node, `a time keeps no zone, so "In" takes one zone and is followed at once by a method, `+
			`as in $time.In("Europe/Oslo").Hour()`)
	case !known:
		return r.fail(node, "unknown method %q; only times and durations have methods%s",
			name, suggestion(name, maps.Keys(methods)))
	case problem != "":
		return r.fail(node, "%s", problem)
	}
	nodes := append([]ast.Node{receiver}, args...)
	if inner, part, zone := asMethodCall(receiver); part == "In" && len(zone) == 1 {
		nodes[0] = inner
	}
	zone := zoneOfChain(receiver)
	if zone != nil {
		nodes = append(nodes, zone)
	}
	terms := r.resolveAll(nodes...)
	if zone != nil {
		r.checkText(zone, terms[len(terms)-1], checkZone)
	}
	return r.apply(node, operation{name: name, many: m.caller()}, terms...)
}

// zoneOfChain finds the zone that the last In of a chain of methods names.
func zoneOfChain(node ast.Node) ast.Node {
	receiver, name, args := asMethodCall(node)
	switch {
	case name == "In" && len(args) == 1:
		return args[0]
	case slices.Contains([]string{"Add", "AddDate", "Round", "Truncate"}, name):
		return zoneOfChain(receiver)
	}
	return nil
}

// caller makes a function of the receiver, m's arguments and perhaps a zone.
func (m method) caller() func([]event.Value) (event.Value, error) {
	zones := newCache(loadZone)
	return func(args []event.Value) (event.Value, error) {
		if t, ok := args[0].AsTime(); ok && m.onTime != nil {
			zone, err := zoneAt(zones, args, 1+m.args, t.Location())
			if err != nil {
				return null, err
			}
			return m.onTime(t.In(zone), args[1:])
		}
		if d, ok := asDuration(args[0]); ok && m.onDuration != nil {
			return m.onDuration(d, args[1:])
		}
		return null, errWrongKind
	}
}

func timePart[N ~int | ~int64](part func(time.Time) N) method {
	return method{onTime: func(t time.Time, _ []event.Value) (event.Value, error) {
		return event.Int(int64(part(t))), nil
	}}
}

func timeOrder(sign int) method {
	return method{args: 1, onTime: func(t time.Time, args []event.Value) (event.Value, error) {
		found, err := order(event.AnyInstant(t), args[0])
		return event.Bool(found == sign), err
	}}
}

func timeSub(t time.Time, args []event.Value) (event.Value, error) {
	return subtract(event.AnyInstant(t), args[0])
}

func addDate(t time.Time, args []event.Value) (event.Value, error) {
	var parts [3]int
	for i := range parts {
		n, ok := wholeNumber(args[i])
		if !ok || n < math.MinInt32 || n > math.MaxInt32 {
			return null, errWrongKind
		}
		parts[i] = int(n)
	}
	return instant(t.AddDate(parts[0], parts[1], parts[2]))
}

func formatByLayout(t time.Time, args []event.Value) (event.Value, error) {
	if args[0].Kind() != event.KindString {
		return null, errWrongKind
	}
	return event.String(t.Format(args[0].Text())), nil
}

func withDuration(f func(time.Time, time.Duration) time.Time) func(time.Time, []event.Value) (event.Value, error) {
	return func(t time.Time, args []event.Value) (event.Value, error) {
		d, ok := asDuration(args[0])
		if !ok {
			return null, errWrongKind
		}
		return instant(f(t, d))
	}
}

func durationWith(f func(d, unit time.Duration) time.Duration) func(time.Duration, []event.Value) (event.Value, error) {
	return func(d time.Duration, args []event.Value) (event.Value, error) {
		unit, ok := asDuration(args[0])
		if !ok {
			return null, errWrongKind
		}
		return event.Duration(f(d, unit)), nil
	}
}

func durationIn(unit time.Duration) method {
	return method{onDuration: func(d time.Duration, _ []event.Value) (event.Value, error) {
		return event.Float(float64(d) / float64(unit)), nil
	}}
}

func durationCount(unit time.Duration) method {
	return method{onDuration: func(d time.Duration, _ []event.Value) (event.Value, error) {
		return event.Int(int64(d / unit)), nil
	}}
}
