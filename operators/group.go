package operators

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/engine/flow"
)

func groupStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "group",
		Doc: "Splits events into groups for the `window`, `aggregate`, `top`, `scan` or `detect` straight after it.\n" +
			"\n" +
			"Give a field, a list of fields, or names with expressions. A row made from a group holds these\n" +
			"fields (`a.b` under the name `b`) and has the group as its key. Nil is a group like any other,\n" +
			"and `1` and `1.0` are the same group. A field that holds a time with an offset is grouped by its\n" +
			"instant, and the row gives it in UTC.\n" +
			"\n" +
			"A step with no `group` before it puts all events in one group. Where the pipeline has an earlier\n" +
			"`group`, say so with `group: []`.",
		Example: `- group: [vehicle, driver.name]
- aggregate:
    km: sum(km)`,
	}, buildGroup)
}

type groupSettings struct {
	Field  flow.Formula   `shape:"scalar" doc:"The field to group by."`
	Fields []flow.Formula `shape:"list" doc:"The fields to group by."`
	Named  flow.Formulas  `shape:"map" doc:"Names for the group's fields, each with its expression."`
}

func buildGroup(s groupSettings, b flow.Builder) flow.Stage {
	var group flow.Group
	add := func(key, name string, formula flow.Formula) {
		field := b.Layout().Field(name)
		if slices.Contains(group.Fields, field) {
			b.Errorf(key, `two of the group's fields would be named %q: name each, as in "group: {other_%s: %s, …}"`,
				name, name, formula.Text)
		}
		expr := b.Expr(formula)
		if plainPath.MatchString(exprText(expr)) { // computed text is spelled as its author wants it
			expr = inUTC(expr)
		}
		group.Fields = append(group.Fields, field)
		group.Exprs = append(group.Exprs, expr)
	}
	addField := func(key string, formula flow.Formula) {
		path := strings.ReplaceAll(strings.TrimPrefix(formula.Text, "$"), "?.", ".")
		if !plainPath.MatchString(path) {
			b.Errorf(key, `%q is not a plain field, so it needs a name: write "group: {name: %s}"`,
				formula.Text, formula.Text)
			return
		}
		add(key, path[strings.LastIndex(path, ".")+1:], formula)
	}
	if s.Field.Text != "" {
		addField("", s.Field)
	}
	for i, formula := range s.Fields {
		addField(strconv.Itoa(i), formula)
	}
	for _, named := range s.Named {
		add(named.Name, named.Name, named.Formula)
	}
	return flow.Stage{Note: group}
}
