// Package flow is the contract between Weir and its parts: the steps, sources,
// sinks, functions and aggregates that a Weir file can name. The built-in parts
// use nothing else, so a part of your own can do all that they do.
//
// # Settings
//
// The settings of a step, source or sink are declared once, as a Go type,
// from which Weir derives parsing, checks, reference pages and a JSON Schema.
//
// The type is a string, bool, int, int64, float64, [time.Duration], [Size],
// [Path], [Secret], [Formula] or [Formulas]; a slice of these, for which one item may
// stand alone; a map from string; a pointer, which is nil when the key is
// absent; or a struct whose fields have these tags:
//
//	key:"name"         the YAML key
//	doc:"text"         what it means
//	default:"5s"       its value when absent
//	required:"true"    it may not be absent
//	enum:"asc,desc"    the values allowed; on a duration, a word that means the longest there is
//	min:"1" max:"9"    bounds of a number, duration or size
//	shape:"scalar"     the field takes the whole value when that is a scalar (or "list", or "map")
package flow

import "reflect"

// Spec names a part and documents it, for the reference pages and for editors.
type Spec struct {
	Name    string
	Doc     string // Markdown; the first sentence stands alone as a summary
	Example string // as it would stand in a Weir file
}

// Describe returns s, which makes a Part of whatever embeds it.
func (s Spec) Describe() Spec { return s }

// Part is a [Function], an [Aggregate], or the result of [NewStep], [NewSource] or [NewSink].
type Part interface{ Describe() Spec }

// NewStep declares a step with settings of type S.
func NewStep[S any](spec Spec, build func(S, Builder) Stage) Part {
	return kind[S, Builder, Stage]{spec, build}
}

// NewSource declares a source with settings of type S. build does no I/O.
func NewSource[S any](spec Spec, build func(S, Checker) Source) Part {
	return kind[S, Checker, Source]{spec, build}
}

// NewSink declares a sink with settings of type S. build does no I/O.
func NewSink[S any](spec Spec, build func(S, Checker) Sink) Part {
	return kind[S, Checker, Sink]{spec, build}
}

// kind is a part with settings. Weir's loader knows it by its methods.
type kind[S, Context, Product any] struct {
	Spec
	build func(S, Context) Product
}

func (kind[S, Context, Product]) Settings() reflect.Type { return reflect.TypeFor[S]() }

func (k kind[S, Context, Product]) Build(settings reflect.Value, c Context) Product {
	typed, _ := reflect.TypeAssert[S](settings)
	return k.build(typed, c)
}

// Size is a setting in bytes, written like 256KB.
type Size int64

// Path is a setting that names a file. It arrives resolved against the Weir file's folder.
type Path string

// Formula is a setting that holds an expression, yet to be compiled.
type Formula struct {
	Text         string // empty when the key is absent
	Line, Column int
}

// Formulas is a setting that maps names to expressions, in the file's order.
type Formulas []NamedFormula

// NamedFormula is one entry of [Formulas].
type NamedFormula struct {
	Name string
	Formula
}
