package formula

import (
	"errors"
	"fmt"
	"sync"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/weir/weir/engine/event"
)

// maxWork bounds the time and memory of one run of the VM. Each operation costs
// stepCost, and the size of the values that it takes and makes.
const (
	maxWork  = 256 << 20
	stepCost = 16
)

var errTooMuchWork = fmt.Errorf("its loops handle more than %d MB of values for one event", maxWork>>20)

// run is one evaluation on the VM. Every function of the program gets it as its first argument.
type run struct {
	machine vm.VM
	row     *event.Row
	work    int
	known   map[*term]any // the values of terms that are the same in each iteration of a loop
	args    []event.Value
}

func (r *run) charge(size int) error {
	r.work += stepCost + size
	if r.work > maxWork {
		return errTooMuchWork
	}
	return nil
}

// translator writes terms as a tree for expr's compiler. The VM does the looping,
// binding and branching, and calls back for all else. On its stack, nil is Go's
// nil and other values are event.Values, or what its own loops have made of them.
type translator struct {
	config *conf.Config
	onVM   func(*term) bool // the other terms are left to their closures
}

func compileProgram(root *term, onVM func(*term) bool) (evaluator, error) {
	x := translator{conf.CreateNew(), onVM}
	program, err := compiler.Compile(&parser.Tree{Node: x.translate(root)}, x.config)
	if err != nil {
		return nil, err
	}
	runs := &sync.Pool{New: func() any {
		return &run{machine: vm.VM{MemoryBudget: maxWork}, known: map[*term]any{}}
	}}
	return func(row *event.Row) (event.Value, error) {
		r, _ := runs.Get().(*run)
		defer runs.Put(r)
		defer clear(r.known)
		r.row, r.work = row, 0
		result, err := r.machine.Run(program, r)
		if failure, ok := errors.AsType[*file.Error](err); ok && failure.Prev != nil {
			err = failure.Prev
		}
		if err != nil {
			return null, err
		}
		return fromNative(result)
	}, nil
}

func (x translator) translate(t *term) ast.Node {
	if t.form == formLeaf || !x.onVM(t) {
		return x.closure(t)
	}
	switch t.form {
	case formChoice:
		condition := x.condition(t.args[0])
		return &ast.ConditionalNode{Cond: condition, Exp1: x.translate(t.args[1]), Exp2: x.translate(t.args[2])}
	case formAnd:
		return &ast.BinaryNode{Operator: "&&", Left: x.condition(t.args[0]), Right: x.condition(t.args[1])}
	case formOr:
		return &ast.BinaryNode{Operator: "||", Left: x.condition(t.args[0]), Right: x.condition(t.args[1])}
	case formCoalesce:
		return &ast.BinaryNode{Operator: "??", Left: x.translate(t.args[0]), Right: x.translate(t.args[1])}
	case formLet:
		return let("let "+t.name, x.translate(t.args[0]), x.translate(t.args[1]))
	case formVariable:
		return &ast.IdentifierNode{Value: "let " + t.name}
	case formPointer:
		return &ast.PointerNode{Name: t.name}
	case formLoop:
		return x.loop(t)
	}
	args := make([]ast.Node, len(t.args))
	for i, arg := range t.args {
		args[i] = x.translate(arg)
	}
	return x.operate(&t.op, args...)
}

func let(name string, value, body ast.Node) ast.Node {
	return &ast.VariableDeclaratorNode{Name: name, Value: value, Expr: body}
}

// callback makes a node that calls f with the values of args.
func (x translator) callback(f func(r *run, args []event.Value) (any, error), args ...ast.Node) ast.Node {
	name := fmt.Sprint("callback ", len(x.config.Functions))
	x.config.Functions[name] = &builtin.Function{Name: name, Func: func(stack ...any) (any, error) {
		r, _ := stack[0].(*run)
		r.args = r.args[:0]
		size := 0
		for _, item := range stack[1:] {
			v, err := fromNative(item)
			if err != nil {
				return nil, err
			}
			r.args = append(r.args, v)
			size += v.Size()
		}
		if err := r.charge(size); err != nil {
			return nil, err
		}
		return f(r, r.args)
	}}
	args = append([]ast.Node{&ast.IdentifierNode{Value: "$env"}}, args...) // $env is the run
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: args}
}

func (x translator) closure(t *term) ast.Node {
	return x.callback(func(r *run, _ []event.Value) (any, error) {
		if item, ok := r.known[t]; ok {
			return item, nil
		}
		v, err := t.eval(r.row)
		if err != nil {
			return nil, err
		}
		r.known[t] = box(v)
		return r.known[t], r.charge(v.Size())
	})
}

func (x translator) operate(op *operation, args ...ast.Node) ast.Node {
	return x.callback(func(r *run, args []event.Value) (any, error) {
		v, err := op.call(args)
		if err != nil {
			return nil, err
		}
		return box(v), r.charge(v.Size())
	}, args...)
}

func (x translator) condition(t *term) ast.Node {
	return x.callback(func(_ *run, args []event.Value) (any, error) { return truth(args[0], nil) }, x.translate(t))
}

// loop writes name(array, predicate, start) so that it gives nil for a nil array.
func (x translator) loop(t *term) ast.Node {
	needsElement := t.name == "reduce" && len(t.args) == 2
	unpack := x.callback(func(r *run, args []event.Value) (any, error) {
		if err := checkItems(args[0]); err != nil {
			return nil, err
		}
		items := []any{}
		for element := range args[0].Elements() {
			items = append(items, box(element))
		}
		if args[0].IsNil() || needsElement && len(items) == 0 {
			return nil, nil
		}
		return items, r.charge(stepCost * len(items))
	}, x.translate(t.args[0]))

	var predicate ast.Node
	if t.name == "map" || t.name == "reduce" {
		predicate = x.translate(t.args[1])
	} else {
		predicate = x.condition(t.args[1])
	}
	items := &ast.IdentifierNode{Value: "items"}
	call := &ast.BuiltinNode{Name: t.name, Arguments: []ast.Node{items, &ast.PredicateNode{Node: predicate}}}
	var body ast.Node = call
	if len(t.args) > 2 { // evaluated outside the loop, where # is still that of the loop around
		call.Arguments = append(call.Arguments, &ast.IdentifierNode{Value: "start"})
		body = let("start", x.translate(t.args[2]), call)
	}
	isNil := &ast.BinaryNode{Operator: "==", Left: items, Right: &ast.NilNode{}}
	return let("items", unpack, &ast.ConditionalNode{Cond: isNil, Exp1: &ast.NilNode{}, Exp2: body})
}

func box(v event.Value) any {
	if v.IsNil() {
		return nil
	}
	return v
}
