package formula

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spelling"
)

// resolver turns the syntax tree of one expression into terms. It keeps the first mistake and goes on.
type resolver struct {
	compiler            *Compiler
	text, normal, place string
	vars                []string
	self                string       // if set, the field of this name stands for the row itself
	aggregation         *aggregation // set outside the arguments of an aggregate step's aggregates
	inAggregate         bool         // set inside them

	scopes    []string // the names that let binds, and loopScope for each loop, outermost first
	innerLoop string   // the name of the innermost loop
	reads     []string // fields and $ variables
	readsAll  bool     // $event or $body
	folded    int      // bytes of large constants
	err       *Error
}

const (
	loopScope = "#"
	noScope   = math.MaxInt
)

func (r *resolver) finish(tree ast.Node) (flow.Expr, error) {
	t := r.resolve(tree)
	if r.err != nil {
		return nil, r.err
	}
	return r.compiler.newExpr(t, r.normal), nil
}

func (r *resolver) fail(node ast.Node, format string, args ...any) *term {
	if r.err == nil {
		r.err = &Error{byteOffset(r.text, node.Location().From), fmt.Sprintf(format, args...)}
	}
	return constant(null)
}

func constant(v event.Value) *term {
	eval := func(*event.Row) (event.Value, error) { return v, nil }
	return &term{scope: noScope, constant: true, value: v, eval: eval}
}

// leaf makes a term that reads something of the row.
func leaf(eval evaluator) *term { return &term{scope: noScope, varies: true, eval: eval} }

// build completes a term that has args. What does not depend on the row is
// worked out now, so that its mistakes are found before anything runs.
func (r *resolver) build(node ast.Node, t *term) *term {
	if r.err != nil {
		return constant(null)
	}
	t.scope = noScope
	for _, arg := range t.args {
		t.scope, t.varies = min(t.scope, arg.scope), t.varies || arg.varies
	}
	if t.scope < len(r.scopes) {
		return t
	}
	t.scope = noScope
	var err error
	if t.eval, err = t.compile(); err != nil {
		return r.fail(node, "%v", err)
	}
	if t.varies {
		return t
	}
	value, err := t.eval(nil)
	if err != nil {
		return r.fail(node, "%v", err)
	}
	if !r.keepsFolded(value) {
		return t
	}
	return constant(value)
}

func (r *resolver) apply(node ast.Node, op operation, args ...*term) *term {
	return r.build(node, &term{form: formApply, op: r.localized(op), args: args})
}

func (r *resolver) resolveAll(nodes ...ast.Node) []*term {
	terms := make([]*term, len(nodes))
	for i, node := range nodes {
		terms[i] = r.resolve(node)
	}
	return terms
}

func (r *resolver) resolve(node ast.Node) *term {
	switch n := node.(type) {
	case *ast.NilNode:
		return constant(null)
	case *ast.BoolNode:
		return constant(event.Bool(n.Value))
	case *ast.IntegerNode:
		return constant(event.Int(int64(n.Value)))
	case *ast.FloatNode:
		return constant(event.Float(n.Value))
	case *ast.StringNode:
		return constant(event.String(n.Value))
	case *ast.BytesNode:
		return constant(event.String(string(n.Value)))
	case *ast.ArrayNode:
		return r.apply(n, operation{many: makeArray, takesNil: true}, r.resolveAll(n.Nodes...)...)
	case *ast.MapNode:
		return r.object(n)
	case *ast.IdentifierNode:
		return r.identifier(n)
	case *ast.PointerNode:
		return r.pointer(n)
	case *ast.ChainNode: // every member of nil is nil, so ?. is the same as .
		return r.resolve(n.Node)
	case *ast.MemberNode:
		return r.member(n)
	case *ast.SliceNode:
		return r.apply(n, operation{many: slice}, r.resolve(n.Node), r.bound(n.From, 0), r.bound(n.To, math.MaxInt))
	case *ast.UnaryNode:
		return r.apply(n, unaryOperation(n.Operator), r.resolve(n.Node))
	case *ast.BinaryNode:
		return r.binary(n)
	case *ast.ConditionalNode:
		return r.build(n, &term{form: formChoice, args: r.resolveAll(n.Cond, n.Exp1, n.Exp2)})
	case *ast.BuiltinNode, *ast.CallNode:
		return r.call(n)
	case *ast.VariableDeclaratorNode:
		args := []*term{r.resolve(n.Value), r.within(n.Name, n.Expr)}
		return r.build(n, &term{form: formLet, name: n.Name, args: args})
	case *ast.PredicateNode:
		return r.within(loopScope, n.Node)
	case *ast.SequenceNode: // nothing has side effects, so only the last part counts
		return r.resolveAll(n.Nodes...)[len(n.Nodes)-1]
	}
	return r.fail(node, "%q cannot stand here", node)
}

// within resolves node inside one more scope.
func (r *resolver) within(scope string, node ast.Node) *term {
	r.scopes = append(r.scopes, scope)
	t := r.resolve(node)
	r.scopes = r.scopes[:len(r.scopes)-1]
	return t
}

// scopeOf finds the innermost scope that binds name, or gives -1.
func (r *resolver) scopeOf(name string) int {
	for i, scope := range slices.Backward(r.scopes) {
		if scope == name {
			return i
		}
	}
	return -1
}

// bound resolves one end of a slice, which may be left out.
func (r *resolver) bound(node ast.Node, absent int64) *term {
	if node == nil {
		return constant(event.Int(absent))
	}
	return r.resolve(node)
}

func (r *resolver) object(n *ast.MapNode) *term {
	var args []*term
	for _, node := range n.Pairs {
		if pair, ok := node.(*ast.PairNode); ok {
			args = append(args, r.resolveAll(pair.Key, pair.Value)...)
		}
	}
	return r.apply(n, operation{many: makeObject, takesNil: true}, args...)
}

func (r *resolver) identifier(n *ast.IdentifierNode) *term {
	if scope := r.scopeOf(n.Value); scope >= 0 {
		return &term{form: formVariable, name: n.Value, scope: scope}
	}
	if strings.HasPrefix(n.Value, "$") {
		return r.variable(n, n.Value)
	}
	return r.field(n, n.Value)
}

func (r *resolver) pointer(n *ast.PointerNode) *term {
	switch {
	case n.Name == "acc" && r.innerLoop != "reduce":
		return r.fail(n, `"#acc" exists only in reduce, outside other loops`)
	case n.Name != "" && n.Name != "index" && n.Name != "acc":
		return r.fail(n, "unknown variable %q; a loop has # and #index", n)
	}
	return &term{form: formPointer, name: n.Name, scope: r.scopeOf(loopScope)}
}

func (r *resolver) field(node ast.Node, name string) *term {
	if name == r.self && name != "" {
		return r.variable(node, "$event")
	}
	return r.ownField(node, name)
}

func (r *resolver) ownField(node ast.Node, name string) *term {
	if a := r.aggregation; a != nil && !slices.Contains(a.fields, name) {
		return r.fail(node, "%q is not a field of the group, so it must stand inside an aggregate, as in last(%s)%s",
			name, node, suggestion(name, slices.Values(a.fields)))
	}
	r.reads = append(r.reads, name)
	field := r.compiler.layout.Read(name)
	if field.Place == "" {
		field.Place = r.place
	}
	t := leaf(r.compiler.Locales.ofField(name, func(row *event.Row) (event.Value, error) { return row.Get(field) }))
	t.field = field
	return t
}

func (r *resolver) member(n *ast.MemberNode) *term {
	base, isName := n.Node.(*ast.IdentifierNode)
	if property, ok := n.Property.(*ast.StringNode); ok && isName && r.scopeOf(base.Value) < 0 {
		switch {
		case base.Value == "$event":
			return r.field(n, property.Value)
		case base.Value == r.self:
			return r.ownField(n, property.Value)
		case base.Value == "$headers" && r.aggregation == nil:
			r.reads = append(r.reads, base.Value)
			return leaf(readHeader(property.Value))
		}
	}
	args := r.resolveAll(n.Node, n.Property)
	t := r.apply(n, operation{two: member}, args...)
	holder, name := args[0].field, args[1].value
	if r.err == nil && holder != nil && name.Kind() == event.KindString {
		t.eval = r.compiler.Locales.ofField(holder.Name(), readMember(holder, holder.Read(name.Text()), t.eval))
	}
	return t
}

// readMember reads a member of the object in the field holder. Where that holds anything else, it calls general.
func readMember(holder, member *event.Field, general evaluator) evaluator {
	return func(row *event.Row) (event.Value, error) {
		if object, _ := row.Get(holder); object.Kind() == event.KindObject {
			return row.Member(object, member), nil
		}
		return general(row)
	}
}

func (r *resolver) binary(n *ast.BinaryNode) *term {
	if span, ok := n.Right.(*ast.BinaryNode); ok && n.Operator == "in" && span.Operator == ".." {
		op := operation{many: inRange, takesNil: true, name: "in"}
		return r.apply(n, op, r.resolveAll(n.Left, span.Left, span.Right)...)
	}
	r.checkOperands(n)
	args := r.resolveAll(n.Left, n.Right)
	switch n.Operator {
	case "&&", "and":
		return r.build(n, &term{form: formAnd, args: args})
	case "||", "or":
		return r.build(n, &term{form: formOr, args: args})
	case "??":
		return r.build(n, &term{form: formCoalesce, args: args})
	case "==", "!=":
		if text := args[1].value; r.compiler.Locales.arePlain() && text.Kind() == event.KindString && !isTime(text) {
			return r.apply(n, equalityToText(text.Text(), n.Operator == "==", r.equalityWarning(n)), args...)
		}
		return r.apply(n, equality(n.Operator == "==", r.equalityWarning(n)), args...)
	case "in":
		if args[1].value.Kind() == event.KindArray {
			array := orIn(args[1].value, r.compiler.Locales.Default)
			return r.apply(n, operation{one: inConstants(array), takesNil: true}, args[0])
		}
	case "matches":
		r.checkText(n.Right, args[1], checkRegex)
	}
	return r.apply(n, binaryOperation(n.Operator), args...)
}

func (r *resolver) equalityWarning(n *ast.BinaryNode) func(a, b event.Value) {
	warn, place := r.compiler.warn, r.place
	return func(a, b event.Value) {
		if warn != nil {
			comparison := strings.ReplaceAll(spelling.Shorten(normalForm(n), 120), "%", "%%")
			warn(place, mismatch(comparison+" compares %s with %s, which are never equal", a, b).Error())
		}
	}
}

// checkText checks an argument now, if it is text that is fixed in the file.
func (r *resolver) checkText(node ast.Node, t *term, check func(string) error) {
	if t.value.Kind() == event.KindString {
		if err := check(t.value.Text()); err != nil {
			r.fail(node, "%v", err)
		}
	}
}
