// Package settings turns one declaration, a Go type tagged as package flow
// describes, into a decoder, a JSON Schema and a reference table.
package settings

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/pipelines/internal/report"
	"github.com/weir/weir/pipelines/internal/tree"
)

// Word is a text setting that keeps its place. Its Node is nil when it is absent
// or wrong. The field's ref tag may say what it names.
type Word struct{ *tree.Node }

// Raw is a setting that its owner decodes. The field's ref tag names its schema.
type Raw struct{ *tree.Node }

// Choice is the one key of a struct that names a kind of part, as "file" does in
// a source. Kind is empty after a mistake. The field's ref tag names the set of kinds.
type Choice struct {
	Kind string
	tree.Entry
}

// Named is a map of settings in the file's order.
type Named[T any] []struct {
	Key   *tree.Node
	Value T
}

func (Named[T]) named() {}

type class uint8

const (
	text class = iota
	word
	path
	boolean
	integer
	number
	duration
	size
	formula
	formulas
	raw
	list
	table // a map from string
	named
	object
)

// Shape is what a declaration says of a value.
type Shape struct {
	class  class
	elem   *Shape   // of a list, table or named
	fields []*field // of an object
	choice *field
	rules
}

// rules are the tags that bear on a value. Those of a list or map hold for its items.
type rules struct {
	enum     []string // for a duration, the words for one without end
	min, max string
	ref      string
}

type field struct {
	*Shape
	index             []int
	key, doc, initial string
	required          bool
	takes             []tree.Kind // the kinds of value that stand for this field alone
}

// ShapeOf reads a declaration, and says what is wrong with it.
func ShapeOf(t reflect.Type) (*Shape, error) { return shapeOf(t, rules{}, nil) }

func shapeOf(t reflect.Type, r rules, within []reflect.Type) (s *Shape, err error) {
	if slices.Contains(within, t) {
		return nil, fmt.Errorf("%s contains itself", t)
	}
	within = append(within, t)
	s = &Shape{rules: r}
	if c, ok := scalarClass(t); ok {
		s.class = c
		return s, s.checkBounds()
	}
	switch {
	case t.Kind() == reflect.Pointer:
		return shapeOf(t.Elem(), r, within)
	case t.Implements(reflect.TypeFor[interface{ named() }]()):
		s.class = named
		s.elem, err = shapeOf(t.Elem().Field(1).Type, r, within)
	case t.Kind() == reflect.Slice:
		s.class = list
		s.elem, err = shapeOf(t.Elem(), r, within)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		s.class = table
		s.elem, err = shapeOf(t.Elem(), r, within)
	case t.Kind() == reflect.Struct:
		s.class = object
		err = s.readFields(t, within)
	default:
		err = fmt.Errorf("a setting cannot have the type %s", t)
	}
	return s, err
}

func scalarClass(t reflect.Type) (class, bool) {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return duration, true
	case reflect.TypeFor[flow.Size]():
		return size, true
	case reflect.TypeFor[flow.Path]():
		return path, true
	case reflect.TypeFor[flow.Formula]():
		return formula, true
	case reflect.TypeFor[flow.Formulas]():
		return formulas, true
	case reflect.TypeFor[Word]():
		return word, true
	case reflect.TypeFor[Raw](), reflect.TypeFor[Choice]():
		return raw, true
	}
	switch t.Kind() {
	case reflect.String:
		return text, true
	case reflect.Bool:
		return boolean, true
	case reflect.Int, reflect.Int64:
		return integer, true
	case reflect.Float64:
		return number, true
	}
	return 0, false
}

func (s *Shape) readFields(t reflect.Type, within []reflect.Type) error {
	for _, declared := range reflect.VisibleFields(t) {
		tag := declared.Tag.Get
		isChoice := declared.Type == reflect.TypeFor[Choice]()
		if tag("key") == "" && tag("shape") == "" && !isChoice {
			continue
		}
		if !declared.IsExported() {
			return fmt.Errorf("the field %s is not exported", declared.Name)
		}
		r := rules{enum: strings.FieldsFunc(tag("enum"), isComma), min: tag("min"), max: tag("max"), ref: tag("ref")}
		shape, err := shapeOf(declared.Type, r, within)
		if err != nil {
			return fmt.Errorf("the field %s: %w", declared.Name, err)
		}
		f := &field{shape, declared.Index, tag("key"), tag("doc"), tag("default"), tag("required") == "true", nil}
		for _, name := range strings.FieldsFunc(tag("shape"), isComma) {
			kind, ok := map[string]tree.Kind{"scalar": tree.Scalar, "list": tree.List, "map": tree.Map}[name]
			if !ok {
				return fmt.Errorf("the field %s has the unknown shape %q", declared.Name, name)
			}
			f.takes = append(f.takes, kind)
		}
		if isChoice {
			s.choice = f
		} else {
			s.fields = append(s.fields, f)
		}
	}
	return nil
}

func isComma(r rune) bool { return r == ',' }

// Keys lists the keys of an object, or of the objects in a list or map.
func (s *Shape) Keys() (keys []string) {
	if s.elem != nil {
		return s.elem.Keys()
	}
	for _, f := range s.fields {
		if f.key != "" {
			keys = append(keys, f.key)
		}
	}
	return keys
}

// Field gives the shape and the doc of an object's key, or nil.
func (s *Shape) Field(key string) (*Shape, string) {
	if f := s.field(key); f != nil {
		return f.Shape, f.doc
	}
	return nil, ""
}

func (s *Shape) field(key string) *field {
	for _, f := range s.fields {
		if f.key == key && key != "" {
			return f
		}
	}
	return nil
}

// shorthand gives the field that takes a whole value of this kind, or nil.
func (s *Shape) shorthand(kind tree.Kind) *field {
	for _, f := range s.fields {
		if slices.Contains(f.takes, kind) {
			return f
		}
	}
	if kind == tree.Scalar { // one item may stand alone
		return s.shorthand(tree.List)
	}
	return nil
}

// mayBeEmpty reports whether an object can be written with nothing in it.
func (s *Shape) mayBeEmpty() bool { return len(s.fields) == 0 || len(s.Keys()) > 0 }

// String says in words what to write.
func (s *Shape) String() string {
	switch {
	case s.class == list:
		return s.elem.String() + ", or a list of them"
	case s.class == duration && len(s.enum) > 0:
		return "a duration or " + strings.Join(s.enum, " or ")
	case len(s.enum) > 0:
		return report.Either(s.enum)
	case s.ref != "" && s.elem == nil:
		return "a " + s.ref
	case s.class == object:
		var forms []string
		for _, f := range s.fields {
			if len(f.takes) > 0 {
				forms = append(forms, f.String())
			}
		}
		if len(forms) == 0 || len(s.Keys()) > 0 {
			forms = append(forms, "a map of settings")
		}
		return strings.Join(forms, " or ")
	}
	return [...]string{
		text: "text", word: "text", path: "a path", boolean: "true or false", integer: "a whole number",
		number: "a number", duration: "a duration", size: "a size", formula: "an expression",
		formulas: "a map of names to expressions", table: "a map", named: "a map",
	}[s.class]
}
