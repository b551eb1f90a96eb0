package pipelines

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/pipelines/internal/formula"
	"github.com/weir/weir/pipelines/internal/report"
	"github.com/weir/weir/pipelines/internal/tree"
)

// scope compiles the expressions that share one layout, and reports their mistakes.
type scope struct {
	loader   *loader
	layout   *event.Layout
	locales  formula.Locales          // must be set before the first expression is compiled
	compiler func() *formula.Compiler // made on first use, since most topics have no expression
}

func (l *loader) newScope() *scope {
	s := &scope{loader: l, layout: event.NewLayout()}
	s.compiler = sync.OnceValue(func() *formula.Compiler {
		compiler := formula.NewCompiler(s.layout, l.functions, l.aggregates, l.warn)
		compiler.Locales = s.locales
		return compiler
	})
	return s
}

func (s *scope) Layout() *event.Layout { return s.layout }

func (s *scope) Expr(f flow.Formula, vars ...string) flow.Expr {
	if f.Text == "" {
		return nil
	}
	compile := func(text string) (flow.Expr, error) { return s.compiler().Compile(text, s.place(f), vars...) }
	expr, err := compile(f.Text)
	if err != nil {
		s.explain(f, err, func(text string) error {
			_, err := compile(text)
			return err
		})
		return invalidExpr{err}
	}
	return expr
}

func (s *scope) Aggregation(formulas flow.Formulas, fields []string) ([]flow.Expr, []flow.Call) {
	texts, places := make([]string, len(formulas)), make([]string, len(formulas))
	for i, f := range formulas {
		texts[i], places[i] = f.Text, s.place(f.Formula)
	}
	compiled, calls, errs := s.compiler().Aggregation(texts, places, fields)
	results := make([]flow.Expr, len(formulas))
	copy(results, compiled)
	for i, err := range errs {
		if err == nil {
			continue
		}
		results[i] = invalidExpr{err}
		s.explain(formulas[i].Formula, err, func(text string) error {
			_, _, errs := s.compiler().Aggregation([]string{text}, places[i:i+1], fields)
			return errors.Join(errs...)
		})
	}
	return results, calls
}

func (s *scope) Pairing(condition flow.Formula, other string) flow.Pairing {
	return s.compiler().Pairing(condition.Text, s.place(condition), other)
}

func (s *scope) place(f flow.Formula) string {
	return s.loader.place(report.Place{Line: f.Line, Column: f.Column})
}

var prose = regexp.MustCompile(`^\pL[\pL\d .,:/!?-]*$`)

// explain reports why f did not compile. The compiler quotes pieces of the text,
// so if some came from the environment, it is asked again without them.
func (s *scope) explain(f flow.Formula, err error, compile func(text string) error) {
	l := s.loader
	node := l.decoder.Origin(f)
	if node == nil {
		l.report.Errorf(report.Place{Line: f.Line, Column: f.Column}, "%v", err)
		return
	}
	if node.FromEnvironment() {
		if err = compile(node.Masked()); err == nil {
			l.report.Errorf(node.Place,
				`%s is not a valid expression once its variables are filled in: `+
					`text needs quotes, as in name == "${NAME}"`, node.Quote())
			return
		}
	}
	at, message := node.Place, err.Error()
	if located, ok := errors.AsType[*formula.Error](err); ok {
		at, message = l.source.Within(node, located.Offset), located.Message
	}
	if quoted := report.Quote(strings.TrimSpace(node.Written())); !strings.Contains(message, quoted) {
		message = "in " + quoted + ": " + message
	}
	switch {
	case node.Commented && tree.Unfinished(node.Written()):
		message += `; " #" starts a comment in YAML, so put the whole expression in single quotes`
	case node.Style == tree.Quoted && prose.MatchString(node.Written()):
		message += "; if it is meant as text, write '" + node.Quote() + "'"
	}
	l.report.Errorf(at, "%s", message)
}

// invalidExpr takes the place of an expression that did not compile, so that the
// rest of its part can still be checked.
type invalidExpr struct{ err error }

func (f invalidExpr) Eval(*event.Row) (event.Value, error) { return event.Value{}, f.err }
func (f invalidExpr) Holds(*event.Row) (bool, error)       { return false, f.err }
func (f invalidExpr) String() string                       { return "?" }
