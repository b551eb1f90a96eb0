package formula

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/spelling"
)

// A call like max(x) may be meant for an array or, by mistake, for all events.
// With no schema, only the rest of the expression can show that x is no array.

// acrossEvents gives the aggregate that does across events what name does to an array, or "".
func acrossEvents(name string, arg ast.Node) string {
	switch name {
	case "count", "sum", "min", "max", "first", "last":
		return fmt.Sprintf("%s(%s)", name, normalForm(arg))
	case "mean":
		return fmt.Sprintf("avg(%s)", normalForm(arg))
	case "median":
		return fmt.Sprintf("percentile(%s, 0.5)", normalForm(arg))
	}
	return ""
}

// isScalarOperator reports whether an operator is meant for single values, and never gives an array.
func isScalarOperator(operator string) bool {
	return slices.Contains([]string{"+", "-", "*", "/", "%", "**", "^", "<", "<=", ">", ">=", "==", "!="}, operator)
}

func neverArray(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.UnaryNode:
		return true
	case *ast.BinaryNode:
		return isScalarOperator(n.Operator)
	case *ast.IdentifierNode:
		return slices.Contains([]string{"$time", "$arrived", "$offset"}, n.Value)
	}
	name, _, _ := asCall(node)
	return slices.Contains([]string{"len", "abs", "int", "float", "round", "floor", "ceil"}, name)
}

// checkArrayCall refuses a function of an array whose lone argument cannot be meant as one.
func (r *resolver) checkArrayCall(call ast.Node, name string, args []ast.Node) {
	if len(args) != 1 || acrossEvents(name, args[0]) == "" {
		return
	}
	field, bare := args[0].(*ast.IdentifierNode)
	isField := bare && r.scopeOf(field.Value) < 0
	unreadable := isField && r.aggregation != nil && !slices.Contains(r.aggregation.fields, field.Value)
	if unreadable || neverArray(args[0]) {
		r.fail(call, "%s", r.notAnArray(name, args[0]))
	}
}

// checkOperands refuses the likes of x / sum(x), where x would have to be both a number and an array.
func (r *resolver) checkOperands(n *ast.BinaryNode) {
	for _, sides := range [][2]ast.Node{{n.Left, n.Right}, {n.Right, n.Left}} {
		field, bare := sides[0].(*ast.IdentifierNode)
		name, args, _ := asCall(sides[1])
		if !bare || len(args) != 1 || r.aggregation != nil || !isScalarOperator(n.Operator) {
			continue
		}
		if same, ok := args[0].(*ast.IdentifierNode); ok && same.Value == field.Value && acrossEvents(name, same) != "" {
			r.fail(sides[1], "%s", r.notAnArray(name, same))
		}
	}
}

func (r *resolver) notAnArray(name string, arg ast.Node) string {
	where := " in an aggregate step"
	switch {
	case r.inAggregate:
		where = " in an earlier aggregate step"
	case r.aggregation != nil:
		where = ""
	}
	return fmt.Sprintf("here %q works on an array, which %q is not; to work across events, write %s%s",
		name, spelling.Shorten(normalForm(arg), 120), spelling.Shorten(acrossEvents(name, arg), 140), where)
}

// warnOfLoneValue makes min, max, mean and median warn, once, when their only argument is not an array.
func (r *resolver) warnOfLoneValue(op operation, args []ast.Node) operation {
	if len(args) != 1 || op.many == nil || r.compiler.warn == nil || acrossEvents(op.name, args[0]) == "" {
		return op
	}
	call, warn, message := op.many, r.compiler.warnOnce(r.place), r.notAnArray(op.name, args[0])
	op.many = func(values []event.Value) (event.Value, error) {
		if values[0].Kind() != event.KindArray {
			warn(message)
		}
		return call(values)
	}
	return op
}
