package formula

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// function is what a name with parentheses may call.
type function struct {
	minArgs, maxArgs int
	op               operation
}

const unlimited = -1

// textChecks has, for some functions, a check of each argument that is fixed text.
var textChecks = map[string][]func(string) error{
	"regex":      {1: checkRegex},
	"parseTime":  {1: checkTimePattern, 2: checkZone},
	"formatTime": {2: checkZone},
	"date":       {2: checkZone},
}

func (r *resolver) call(node ast.Node) *term {
	name, nodes, ok := asCall(node)
	if !ok {
		return r.method(node)
	}
	if r.meansAggregate(name, nodes) {
		return r.aggregate(node, r.compiler.aggregates[name], nodes)
	}
	r.checkArrayCall(node, name, nodes)
	if isLoop(name, nodes) {
		return r.loop(node, name, nodes)
	}
	f, known := r.compiler.functions[name]
	if !known {
		names := slices.AppendSeq(slices.Collect(maps.Keys(r.compiler.functions)), maps.Keys(r.compiler.aggregates))
		return r.fail(node, "unknown function %q%s", name, suggestion(name, slices.Values(names)))
	}
	if problem := wrongCount(name, len(nodes), f.minArgs, f.maxArgs); problem != "" {
		return r.fail(node, "%s", problem)
	}
	args := r.resolveAll(nodes...)
	for i, check := range textChecks[name] {
		if check != nil && i < len(args) {
			r.checkText(nodes[i], args[i], check)
		}
	}
	switch name {
	case "now":
		return r.variable(node, "$arrived")
	case "parseTime":
		f.op.many = guarded(flow.Function{Spec: flow.Spec{Name: name}, Call: parseTime(r.compiler.warnOnce(r.place))})
		args = append(args, arrivalFor(args[1])...)
	case "random":
		args = []*term{leaf(readSeed), r.callSite()}
	}
	f.op.name = name
	return r.apply(node, r.warnOfLoneValue(f.op, nodes), args...)
}

// callSite gives a seed that differs for each call of random() in the file. It does not depend
// on the place in the file, so that moving lines about leaves a replay's numbers as they were.
func (r *resolver) callSite() *term {
	r.compiler.randomCalls[r.normal]++
	return constant(event.Int(int64(xxhash.Sum64String(fmt.Sprintln(r.normal, r.compiler.randomCalls[r.normal])))))
}

func readSeed(row *event.Row) (event.Value, error) {
	if row.Event == nil {
		return event.Int(int64(row.Time) ^ int64(xxhash.Sum64(row.Key))), nil
	}
	return event.Int(int64(row.Event.Seq)), nil
}

func isLoop(name string, args []ast.Node) bool {
	if len(args) < 2 {
		return name == "count" && len(args) == 1
	}
	_, hasPredicate := args[1].(*ast.PredicateNode)
	return hasPredicate
}

// loop resolves one of expr's functions that take a predicate. Those that add or
// compare the predicate's results do so with our operations, after a map.
func (r *resolver) loop(node ast.Node, name string, nodes []ast.Node) *term {
	if len(nodes) == 1 {
		nodes = []ast.Node{nodes[0], &ast.PredicateNode{Node: &ast.PointerNode{}}}
	}
	args := []*term{r.apply(node, operation{one: needArray(name)}, r.resolve(nodes[0]))}
	outerLoop := r.innerLoop
	r.innerLoop = name
	args = append(args, r.resolve(nodes[1]))
	r.innerLoop = outerLoop
	args = append(args, r.resolveAll(nodes[2:]...)...)
	if name != "sum" && name != "sortBy" && name != "groupBy" {
		return r.build(node, &term{form: formLoop, name: name, args: args})
	}
	op := r.compiler.functions[name].op
	op.name = name
	if name == "sum" {
		return r.apply(node, op, r.build(node, &term{form: formLoop, name: "map", args: args}))
	}
	// The predicate gives each element beside its key, so that the array is evaluated once.
	r.scopes = append(r.scopes, loopScope)
	pair := r.apply(node, operation{many: makeArray, takesNil: true}, args[1], r.pointer(&ast.PointerNode{}))
	r.scopes = r.scopes[:len(r.scopes)-1]
	pairs := r.build(node, &term{form: formLoop, name: "map", args: []*term{args[0], pair}})
	return r.apply(node, op, append([]*term{pairs}, args[2:]...)...)
}

// needArray checks the first argument of a function over an array.
func needArray(name string) func(event.Value) (event.Value, error) {
	hint := ""
	if slices.Contains([]string{"count", "sum", "first", "last"}, name) {
		hint = "; it works across events only in an aggregate step, outside other aggregates"
	}
	return func(v event.Value) (event.Value, error) {
		if v.Kind() != event.KindArray {
			return null, fmt.Errorf("%s needs an array, not %s%s", name, describe(v), hint)
		}
		return v, nil
	}
}
