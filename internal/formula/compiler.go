// Package formula compiles the expressions of a Weir file.
//
// expr parses the text. A resolver turns its tree into terms, settling what each
// name means, and each term becomes a closure over event.Value. Only loops and
// let, which need variables of their own, run on expr's VM. Closures and VM call
// the same operations, so the rules for nil, overflow and time are written once.
package formula

import (
	"errors"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// Compiler compiles the expressions of one file, on one goroutine.
type Compiler struct {
	layout     *event.Layout
	functions  map[string]function
	aggregates map[string]flow.Aggregate
	warn       func(place, message string)
	draws      map[string]int // how many calls of random() each expression text has had
}

// Error is a mistake in an expression.
type Error struct {
	Offset  int // in bytes, into the expression's text
	Message string
}

func (e *Error) Error() string { return e.Message }

// NewCompiler makes a compiler whose expressions read rows of layout, and may
// call functions beside expr's own. warn is called at run time, from any
// goroutine, at most once for each spot in an expression.
func NewCompiler(layout *event.Layout, functions []flow.Function, aggregates []flow.Aggregate, warn func(place, message string)) *Compiler {
	c := &Compiler{layout, builtins(), map[string]flow.Aggregate{}, warn, map[string]int{}}
	for _, f := range functions {
		c.functions[f.Name] = function{f.MinArgs, f.MaxArgs, operation{many: guarded(f)}}
	}
	for _, a := range aggregates {
		c.aggregates[a.Name] = a
	}
	return c
}

// Compile compiles text, which stands at place in the file. Each of vars, like
// "$prev", reads the entry of Row.Vars with the same index. An error is an *[Error].
func (c *Compiler) Compile(text, place string, vars ...string) (flow.Expr, error) {
	r, tree, err := c.start(text, place)
	if err != nil {
		return nil, err
	}
	r.vars = vars
	return r.finish(tree)
}

func (c *Compiler) start(text, place string) (*resolver, ast.Node, error) {
	tree, err := parse(text)
	if err != nil {
		return nil, nil, err
	}
	return &resolver{Compiler: c, text: text, normal: normalForm(tree), place: place}, tree, nil
}

// Equalities finds the terms a == b that the condition in text needs, in which
// one side reads the field named other and no more, and the opposite side reads
// the row but not that field. Sides that are equal give the same Value.AppendKey.
func (c *Compiler) Equalities(text, place, other string) (ours, theirs []flow.Expr) {
	whole, tree, err := c.start(text, place)
	if err != nil {
		return nil, nil
	}
	side := func(node ast.Node) (flow.Expr, bool, bool) {
		t, isOurs, isTheirs := whole.sideOf(node, other)
		if !isOurs && !isTheirs {
			return nil, false, false
		}
		return newExpr(whole.apply(node, operation{one: comparisonKey}, t), normalForm(node)), isOurs, isTheirs
	}
	for _, needed := range neededTerms(tree) {
		equality, ok := needed.(*ast.BinaryNode)
		if !ok || equality.Operator != "==" {
			continue
		}
		left, leftOurs, leftTheirs := side(equality.Left)
		right, rightOurs, rightTheirs := side(equality.Right)
		switch {
		case leftOurs && rightTheirs:
			ours, theirs = append(ours, left), append(theirs, right)
		case rightOurs && leftTheirs:
			ours, theirs = append(ours, right), append(theirs, left)
		}
	}
	return ours, theirs
}

// Demands finds the terms that the condition in text needs, and that read the field named other and no more.
func (c *Compiler) Demands(text, place, other string) (terms []flow.Expr) {
	whole, tree, err := c.start(text, place)
	if err != nil {
		return nil
	}
	for _, needed := range neededTerms(tree) {
		if t, _, isTheirs := whole.sideOf(needed, other); isTheirs {
			terms = append(terms, newExpr(t, normalForm(needed)))
		}
	}
	return terms
}

// sideOf resolves a part of r's expression, and says whether it reads the row without the field named other, or only that.
func (r *resolver) sideOf(node ast.Node, other string) (t *term, isOurs, isTheirs bool) {
	part := &resolver{Compiler: r.Compiler, text: r.text, normal: r.normal, place: r.place}
	if t = part.resolve(node); part.err != nil || t.constant || part.readsAll || hasCall(node, "random") {
		return nil, false, false
	}
	readsOther := slices.Contains(part.reads, other)
	return t, !readsOther, readsOther && !slices.ContainsFunc(part.reads, func(name string) bool { return name != other })
}

// neededTerms splits a condition at each &&.
func neededTerms(node ast.Node) []ast.Node {
	if binary, ok := node.(*ast.BinaryNode); ok && (binary.Operator == "&&" || binary.Operator == "and") {
		return append(neededTerms(binary.Left), neededTerms(binary.Right)...)
	}
	return []ast.Node{node}
}

// expression is a compiled expression.
type expression struct {
	eval   evaluator
	normal string
}

func newExpr(t *term, normal string) flow.Expr {
	if t.field != nil {
		return &bareField{expression{t.eval, normal}, t.field}
	}
	return &expression{t.eval, normal}
}

func (e *expression) String() string { return e.normal }

func (e *expression) Eval(row *event.Row) (event.Value, error) {
	v, err := e.eval(row)
	if err != nil {
		return null, e.failure(err)
	}
	return v, nil
}

func (e *expression) Holds(row *event.Row) (bool, error) {
	holds, err := truth(e.eval(row))
	if err != nil {
		return false, e.failure(err)
	}
	return holds, nil
}

func (e *expression) failure(cause error) error {
	return fmt.Errorf("%s: %w", shorten(e.normal, 120), cause)
}

// bareField is the commonest expression, which needs no closure.
type bareField struct {
	expression
	field *event.Field
}

func (b *bareField) Eval(row *event.Row) (event.Value, error) {
	v, err := row.Get(b.field)
	if err != nil {
		return null, b.failure(err)
	}
	return v, nil
}

// guarded keeps a panic in f from ending the process.
func guarded(f flow.Function) func([]event.Value) (event.Value, error) {
	return func(args []event.Value) (v event.Value, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				v, err = null, fmt.Errorf("the function %s panicked: %v", f.Name, cause)
			}
		}()
		if v, err = f.Call(args); err != nil && !errors.Is(err, errUnfit) {
			err = fmt.Errorf("%s: %w", f.Name, err)
		}
		return v, err
	}
}
