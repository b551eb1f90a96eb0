// Package formula compiles the expressions of a Weir file.
//
// The library expr parses the text. A resolver turns its tree into terms, deciding what each
// name means, and each term becomes a closure over event.Value. Only loops and
// let, which need variables of their own, run on expr's VM. Closures and VM call
// the same operations, so the rules for nil, overflow and time are written once.
package formula

import (
	"errors"
	"fmt"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spelling"
)

// Compiler compiles the expressions of one file, on one goroutine.
type Compiler struct {
	// Locales must be set before anything is compiled.
	Locales Locales

	layout      *event.Layout
	functions   map[string]function
	aggregates  map[string]flow.Aggregate
	warn        func(place, message string)
	randomCalls map[string]int // how many calls of random() each expression text has had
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
func NewCompiler(
	layout *event.Layout, functions []flow.Function, aggregates []flow.Aggregate, warn func(place, message string),
) *Compiler {
	c := &Compiler{
		layout:      layout,
		functions:   builtins(),
		aggregates:  map[string]flow.Aggregate{},
		warn:        warn,
		randomCalls: map[string]int{},
	}
	for _, f := range functions {
		c.functions[f.Name] = function{minArgs: f.MinArgs, maxArgs: f.MaxArgs, op: operation{many: guarded(f)}}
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

// start parses text, and makes the resolver for its tree.
func (c *Compiler) start(text, place string) (*resolver, ast.Node, error) {
	tree, err := parse(text)
	if err != nil {
		return nil, nil, err
	}
	return &resolver{compiler: c, text: text, normal: normalForm(tree), place: place}, tree, nil
}

// expression is a compiled expression.
type expression struct {
	eval   evaluator
	normal string
}

func (c *Compiler) newExpr(t *term, normal string) flow.Expr {
	if t.field != nil && c.Locales.arePlain() {
		return &bareField{expression{t.eval, normal}, t.field}
	}
	if t.field != nil {
		return &expression{t.eval, normal}
	}
	return &expression{c.Locales.orOfRow(t.eval), normal}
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
	return fmt.Errorf("%s: %w", spelling.Shorten(e.normal, 120), cause)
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
		v, err = f.Call(args)
		if err != nil && !errors.Is(err, errWrongKind) {
			err = fmt.Errorf("%s: %w", f.Name, err)
		}
		return v, err
	}
}
