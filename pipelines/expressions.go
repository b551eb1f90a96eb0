package pipelines

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/pipelines/internal/formula"
)

// Compiler compiles expressions that stand outside any file, such as the filter of a search.
type Compiler interface {
	// Compile compiles text. Messages name it by place. Each of vars reads the entry of Row.Vars with its index.
	Compile(text, place string, vars ...string) (flow.Expr, error)
}

// NewCompiler makes a compiler whose expressions read rows of layout.
// They may call Weir's own functions and those among parts.
func NewCompiler(layout *event.Layout, parts []flow.Part) Compiler {
	functions := Functions()
	for _, part := range parts {
		if function, ok := part.(flow.Function); ok {
			functions = append(functions, function)
		}
	}
	ignoreWarning := func(place, message string) {}
	return formula.NewCompiler(layout, functions, nil, ignoreWarning)
}

// Functions lists the functions that Weir adds to those of expr.
func Functions() []flow.Function { return formula.Functions() }
