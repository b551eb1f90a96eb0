package mqtt

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/mqttclient"
)

// template is a topic name with expressions in braces.
type template struct {
	texts []string // one more than exprs
	exprs []flow.Expr
}

func parseTemplate(f flow.Formula, c flow.Checker) (t template) {
	for rest := f.Text; ; {
		text, after, opened := strings.Cut(rest, "{")
		t.texts = append(t.texts, text)
		if !opened {
			break
		}
		expr := f
		var closed bool
		expr.Text, rest, closed = strings.Cut(after, "}")
		if !closed || strings.TrimSpace(expr.Text) == "" {
			c.Errorf("topic", "each { in the topic %q needs an expression and a }", f.Text)
			return t
		}
		t.exprs = append(t.exprs, c.Expr(expr))
	}
	if fixed := strings.Join(t.texts, "x"); strings.ContainsAny(fixed, "+#") {
		c.Errorf("topic", "the topic %q has a wildcard, which is only for subscribing", f.Text)
	} else if err := mqttclient.CheckName(fixed); err != nil && fixed != "" {
		c.Errorf("topic", "the topic %q %v", f.Text, err)
	}
	return t
}

// fill gives a row's topic. A value fills no more than its level, and an array one level with each element.
func (t template) fill(row *event.Row) (string, error) {
	if t.exprs == nil {
		return t.texts[0], nil
	}
	name := t.texts[0]
	for i, expr := range t.exprs {
		value, err := expr.Eval(row)
		if err != nil {
			return "", err
		}
		levels, err := levelsOf(value)
		if err != nil {
			return "", fmt.Errorf("{%s} in the topic %w", expr, err)
		}
		name += strings.Join(levels, "/") + t.texts[i+1]
	}
	err := mqttclient.CheckName(name)
	if t.texts[0] == "" && strings.HasPrefix(name, "$") {
		err = errors.New("starts with $, like the broker's own")
	}
	if err != nil {
		return "", fmt.Errorf("the topic %.100q %w", name, err)
	}
	return name, nil
}

func levelsOf(value event.Value) (levels []string, err error) {
	elements := value.Elements()
	if value.Kind() != event.KindArray {
		elements = func(yield func(event.Value) bool) { yield(value) }
	}
	for element := range elements {
		level := string(element.Bytes())
		switch kind := element.Kind(); {
		case kind == event.KindNil || kind == event.KindArray || kind == event.KindObject:
			return nil, fmt.Errorf("gives %s", kind)
		case strings.ContainsAny(level, "/+#"):
			return nil, fmt.Errorf("gives %.100q, and a level may not hold /, + or #", level)
		}
		levels = append(levels, level)
	}
	return levels, nil
}
