package settings

import (
	"cmp"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/pipelines/internal/report"
	"github.com/weir/weir/pipelines/internal/tree"
)

// scalar goes by the text alone, whatever its quotes, so that "${PORT}" can be a number.
func (d *Decoder) scalar(e tree.Entry, s *Shape, target reflect.Value) {
	n := e.Value
	switch s.class {
	case text, word:
		switch {
		case len(s.enum) > 0 && !slices.Contains(s.enum, n.Text):
			d.errorf(n, "%s cannot be %s: %s", e.Key.Quote(), n.Quote(), report.Suggest(n.Text, s.enum))
		case s.class == word:
			target.Set(reflect.ValueOf(Word{n}))
		default:
			target.SetString(n.Text)
		}
	case path:
		switch {
		case n.Text == "":
			d.errorf(n, "%s is empty: it takes a path", e.Key.Quote())
		case filepath.IsAbs(n.Text):
			target.SetString(n.Text)
		default:
			target.SetString(filepath.Join(d.Folder, n.Text))
		}
	case boolean:
		if lower := strings.ToLower(n.Text); lower == "true" || lower == "false" {
			target.SetBool(lower == "true")
		} else {
			d.errorf(n, "%s cannot be %s: use true or false", e.Key.Quote(), n.Quote())
		}
	default:
		d.quantity(e, s, target)
	}
}

func (d *Decoder) quantity(e tree.Entry, s *Shape, target reflect.Value) {
	n := e.Value
	if s.class == duration && slices.Contains(s.enum, n.Text) {
		target.SetInt(math.MaxInt64)
		return
	}
	q, err := s.parseQuantity(strings.TrimSpace(n.Text))
	switch {
	case err != nil:
		fix := err.Error()
		if s.class == duration && !n.FromEnvironment() {
			fix = cmp.Or(respell(n.Text), fix)
		}
		d.errorf(n, "%s takes %s, not %s: %s", e.Key.Quote(), s, n.Quote(), fix)
	case !s.inBounds(q):
		d.errorf(n, "%s must be %s, not %s", e.Key.Quote(), s.bounds(), n.Quote())
	case s.class == duration && s.min == "" && q.whole < 0:
		d.errorf(n, "%s cannot be negative, as %s is", e.Key.Quote(), n.Quote())
	case s.class == number:
		target.SetFloat(q.real)
	default:
		target.SetInt(q.whole)
	}
}

// formula gives the expression nil after a mistake, so that its part is still checked.
func (d *Decoder) formula(e tree.Entry) flow.Formula {
	n := e.Value
	f := flow.Formula{Text: "nil", Line: n.Line, Column: n.Column}
	switch {
	case n.Kind == tree.Broken:
		d.mistakes++
	case n.Kind == tree.List || n.Kind == tree.Map:
		d.errorf(n, "%s takes an expression, and YAML reads this as %s: put the whole expression in single quotes",
			e.Key.Quote(), n.Kind)
	case strings.TrimSpace(n.Text) == "":
		d.errorf(e.Key, "%s has no value: it takes an expression", e.Key.Quote())
	case n.Kind == tree.Scalar:
		f.Text = n.Text
		if d.formulas == nil {
			d.formulas = map[flow.Formula]*tree.Node{}
		}
		d.formulas[f] = n
	}
	return f
}

var oneName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

func (d *Decoder) namedFormula(e tree.Entry) flow.NamedFormula {
	n := e.Value
	constant := slices.Contains([]string{"true", "false", "nil", "null"}, n.Text)
	if n.Style == tree.Quoted && oneName.MatchString(n.Text) && !constant && n.Text != e.Key.Text {
		d.Report.Warnf(n.Place,
			`%s reads the field of that name, because YAML takes the quotes off: `+
				`write '%[1]s' for the text, or no quotes for the field`, n.Quote())
	}
	return flow.NamedFormula{Name: e.Key.Text, Formula: d.formula(e)}
}

// Origin gives the node that a formula came from, or nil for one that a part made up.
func (d *Decoder) Origin(f flow.Formula) *tree.Node { return d.formulas[f] }
