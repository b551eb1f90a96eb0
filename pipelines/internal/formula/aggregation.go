package formula

import (
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// aggregation gathers the aggregates that the expressions of one step call.
type aggregation struct {
	fields []string // all that may be read outside an aggregate
	calls  map[string]*numberedCall
	args   map[string]flow.Expr
}

type numberedCall struct {
	call  flow.Call
	index int // in Row.Vars
}

// Aggregation compiles the expressions of an aggregate step. They read the
// result of calls[i] from Row.Vars[i], and no fields but those named. calls has
// no repeats and is sorted by Text. errs has an *[Error] or nil for each text.
func (c *Compiler) Aggregation(texts, places, fields []string) (results []flow.Expr, calls []flow.Call, errs []error) {
	a := &aggregation{fields: fields, calls: map[string]*numberedCall{}, args: map[string]flow.Expr{}}
	results, errs = make([]flow.Expr, len(texts)), make([]error, len(texts))
	for i, text := range texts {
		r, tree, err := c.start(text, places[i])
		if err == nil {
			r.aggregation = a
			results[i], err = r.finish(tree)
		}
		errs[i] = err
	}
	for i, text := range slices.Sorted(maps.Keys(a.calls)) {
		a.calls[text].index = i
		calls = append(calls, a.calls[text].call)
	}
	return results, calls, errs
}

// meansAggregate reports whether a call is of an aggregate. Names like max are also functions
// of arrays, and mean the aggregate where one may stand, unless their arguments rule that out.
func (r *resolver) meansAggregate(name string, args []ast.Node) bool {
	aggregate, known := r.compiler.aggregates[name]
	if _, shared := r.compiler.functions[name]; !known || !shared || len(args) == 0 {
		return known
	}
	if r.aggregation == nil || wrongCount(name, len(args), aggregate.MinArgs, aggregate.MaxArgs) != "" {
		return false
	}
	return !hasCall(args[0], "collect") && !r.usesScope(args[0])
}

// usesScope reports whether tree uses a variable of the loops and lets around it.
func (r *resolver) usesScope(tree ast.Node) bool {
	if len(r.scopes) == 0 {
		return false
	}
	inOwnLoop := map[ast.Node]bool{}
	ast.Find(tree, func(node ast.Node) bool {
		if predicate, ok := node.(*ast.PredicateNode); ok {
			ast.Find(predicate, func(inner ast.Node) bool {
				inOwnLoop[inner] = true
				return false
			})
		}
		return false
	})
	use := ast.Find(tree, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.IdentifierNode:
			return r.scopeOf(n.Value) >= 0
		case *ast.PointerNode:
			return !inOwnLoop[node]
		}
		return false
	})
	return use != nil
}

func (r *resolver) aggregate(node ast.Node, aggregate flow.Aggregate, args []ast.Node) *term {
	switch problem := wrongCount(aggregate.Name, len(args), aggregate.MinArgs, aggregate.MaxArgs); {
	case r.inAggregate:
		return r.fail(node, "the aggregate %q cannot stand inside another; use a second aggregate step", aggregate.Name)
	case r.aggregation == nil:
		return r.fail(node, "%q is an aggregate, which can stand only in an aggregate step; "+
			"name its result there and read that field here", aggregate.Name)
	case problem != "":
		return r.fail(node, "%s", problem)
	case slices.ContainsFunc(args, r.usesScope):
		return r.fail(node, "the aggregate %q cannot use a variable of the loop or let around it", aggregate.Name)
	}
	text := normalForm(node)
	call := r.aggregation.calls[text]
	if call == nil {
		call = &numberedCall{call: r.aggregateCall(node, aggregate, args)}
		if r.err != nil {
			return constant(null)
		}
		r.aggregation.calls[text] = call
	}
	return leaf(r.compiler.Locales.orOfRow(readVar(&call.index)))
}

// argument gives one Expr for arguments that are sure to have one value, so that a step can evaluate it once.
func (r *resolver) argument(node ast.Node, t *term) flow.Expr {
	a, text := r.aggregation, normalForm(node)
	if a.args[text] == nil || hasCall(node, "random") {
		a.args[text] = r.compiler.newExpr(t, text)
	}
	return a.args[text]
}

func (r *resolver) aggregateCall(node ast.Node, aggregate flow.Aggregate, args []ast.Node) flow.Call {
	call := flow.Call{Text: normalForm(node)}
	inner := r.part("")
	inner.normal, inner.inAggregate, inner.err = call.Text, true, r.err
	var constants []event.Value
	for i, arg := range args {
		switch t := inner.resolve(arg); {
		case i < len(args)-aggregate.Constants:
			call.Args = append(call.Args, r.argument(arg, t))
		case t.constant:
			constants = append(constants, t.value)
		default:
			inner.fail(arg, "argument %d of %q must be fixed in the file, but %q depends on the event",
				i+1, aggregate.Name, arg)
		}
	}
	r.err = inner.err
	if r.err == nil {
		var err error
		if call.New, err = aggregate.Prepare(constants); err != nil {
			r.fail(node, "%s: %v", call.Text, err)
		}
	}
	return call
}
