package formula

import (
	"fmt"
	"slices"
	"sync"

	"github.com/weir/weir/engine/event"
)

var null event.Value

type evaluator func(*event.Row) (event.Value, error)

// term is a node of an expression whose names have been resolved.
//
// A term is open if it uses a variable, such as #, that a loop or let around it
// binds. An open term has no eval: it runs on the VM, as part of the nearest
// term around it that is not open.
type term struct {
	form form
	args []*term
	op   operation // of formApply
	name string    // of a loop or variable

	scope   int  // the outermost scope whose variable it uses
	varies  bool // it reads the row
	waiting int  // see countWaiting

	eval     evaluator
	field    *event.Field // if the term is no more than that
	constant bool
	value    event.Value // if constant
}

type form uint8

const (
	formLeaf     form = iota // a constant, or something of the row's
	formApply                // op of args
	formChoice               // args[0] ? args[1] : args[2]
	formAnd                  // args[0] && args[1]
	formOr                   // args[0] || args[1]
	formCoalesce             // args[0] ?? args[1]
	formLoop                 // name(args[0], predicate args[1], args[2:]...)
	formLet                  // let name = args[0]; args[1]
	formVariable             // bound by a let
	formPointer              // #name, bound by a loop
)

// operation makes a value of others. One of its functions is set; the first two
// spare the commonest calls a slice.
type operation struct {
	one  func(a event.Value) (event.Value, error)
	two  func(a, b event.Value) (event.Value, error)
	many func(args []event.Value) (event.Value, error)
	// takesNil passes nil arguments on. Without it they make the result nil.
	takesNil bool
	// name is the function's, for when it returns errWrongKind.
	name string
}

func (op *operation) call(args []event.Value) (v event.Value, err error) {
	size := 0
	for _, arg := range args {
		if arg.IsNil() && !op.takesNil {
			return null, nil
		}
		size += arg.Size()
	}
	switch {
	case op.one != nil:
		v, err = op.one(args[0])
	case op.two != nil:
		v, err = op.two(args[0], args[1])
	case size > maxValueSize:
		err = errTooLarge
	case size > maxItems && checkItems(args...) != nil:
		err = errTooManyItems
	default:
		v, err = op.many(args)
	}
	if err != nil {
		return null, op.explain(err, args...)
	}
	return v, nil
}

// compile makes the evaluator of a term that is not open.
func (t *term) compile() (evaluator, error) {
	t.waiting = t.countWaiting()
	if t.waiting > maxWaiting {
		return compileProgram(t, func(*term) bool { return true })
	}
	switch t.form {
	case formApply:
		return compileApply(&t.op, t.args), nil
	case formChoice:
		return compileChoice(t.args[0].eval, t.args[1].eval, t.args[2].eval), nil
	case formAnd, formOr:
		return compileLogic(t.args[0].eval, t.args[1].eval, t.form == formOr), nil
	case formCoalesce:
		return compileCoalesce(t.args[0].eval, t.args[1].eval), nil
	}
	return compileProgram(t, func(part *term) bool { return part.eval == nil })
}

func compileApply(op *operation, args []*term) evaluator {
	switch {
	case op.one != nil:
		return compileOne(op, args[0].eval)
	case op.two != nil:
		return compileTwo(op, args[0].eval, args[1])
	}
	buffers := &sync.Pool{New: func() any { return new(make([]event.Value, len(args))) }}
	return func(row *event.Row) (v event.Value, err error) {
		buffer, _ := buffers.Get().(*[]event.Value)
		defer buffers.Put(buffer)
		values, size := *buffer, 0
		defer clear(values)
		for i, arg := range args {
			if values[i], err = arg.eval(row); err != nil {
				return null, err
			}
			size += values[i].Size()
			if size > maxValueSize {
				return null, errTooLarge
			}
		}
		return op.call(values)
	}
}

func compileOne(op *operation, operand evaluator) evaluator {
	return func(row *event.Row) (event.Value, error) {
		a, err := operand(row)
		if err != nil || a.IsNil() && !op.takesNil {
			return null, err
		}
		v, err := op.one(a)
		if err != nil {
			return null, op.explain(err, a)
		}
		return v, nil
	}
}

func compileTwo(op *operation, left evaluator, right *term) evaluator {
	return func(row *event.Row) (event.Value, error) {
		a, err := left(row)
		b := right.value
		if err == nil && !right.constant {
			b, err = right.eval(row)
		}
		if err != nil {
			return null, err
		}
		if !op.takesNil && (a.IsNil() || b.IsNil()) {
			return null, nil
		}
		v, err := op.two(a, b)
		if err != nil {
			return null, op.explain(err, a, b)
		}
		return v, nil
	}
}

func compileChoice(condition, then, otherwise evaluator) evaluator {
	return func(row *event.Row) (event.Value, error) {
		holds, err := truth(condition(row))
		switch {
		case err != nil:
			return null, err
		case holds:
			return then(row)
		}
		return otherwise(row)
	}
}

// compileLogic leaves out the right side when the left is decisive: false for &&, true for ||.
func compileLogic(left, right evaluator, decisive bool) evaluator {
	return func(row *event.Row) (event.Value, error) {
		holds, err := truth(left(row))
		if err == nil && holds != decisive {
			holds, err = truth(right(row))
		}
		return event.Bool(holds), err
	}
}

func compileCoalesce(first, second evaluator) evaluator {
	return func(row *event.Row) (event.Value, error) {
		if v, err := first(row); err != nil || !v.IsNil() {
			return v, err
		}
		return second(row)
	}
}

// truth reads the outcome of an evaluation as a condition.
func truth(v event.Value, err error) (bool, error) {
	if err == nil && v.Kind() > event.KindBool {
		err = fmt.Errorf("a condition must be true or false, not %s", describe(v))
	}
	return v.Bool(), err
}

func elements(array event.Value) []event.Value { return slices.Collect(array.Elements()) }
