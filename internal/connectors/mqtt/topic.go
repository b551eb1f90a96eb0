package mqtt

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

const (
	topicHeader       = "mqtt-topic"
	retainedHeader    = "mqtt-retained"
	contentTypeHeader = "content-type"

	// maxLevels is Mosquitto's limit, past which it drops the connection.
	maxLevels = 200
)

// isOurs reports whether a header tells how a message arrived, and so is no user property.
func isOurs(header string) bool { return header == topicHeader || header == retainedHeader }

// isString reports whether MQTT can carry s as text. A broker drops a client that sends any other.
func isString(s string) bool {
	return len(s) <= math.MaxUint16 && utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool {
		return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
	})
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case !isString(name):
		return errors.New("is over 65,535 bytes long, or holds a control character or bytes that are not text")
	case strings.Count(name, "/") >= maxLevels:
		return fmt.Errorf("has over %d levels", maxLevels)
	}
	return nil
}

func checkFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		switch {
		case level == "#" && i < len(levels)-1:
			return errors.New("has levels after #, which must come last")
		case len(level) > 1 && strings.ContainsAny(level, "+#"):
			return errors.New("has a wildcard inside a level: + and # stand alone between slashes")
		}
	}
	return checkName(filter)
}

// template is a topic name with expressions in braces.
type template struct {
	texts []string // one more than holes
	holes []flow.Expr
}

func parseTemplate(f flow.Formula, c flow.Checker) (t template) {
	for rest := f.Text; ; {
		text, after, opened := strings.Cut(rest, "{")
		if t.texts = append(t.texts, text); !opened {
			break
		}
		hole := f
		var closed bool
		if hole.Text, rest, closed = strings.Cut(after, "}"); !closed || strings.TrimSpace(hole.Text) == "" {
			c.Errorf("topic", "each { in the topic %q needs an expression and a }", f.Text)
			return t
		}
		t.holes = append(t.holes, c.Expr(hole))
	}
	if fixed := strings.Join(t.texts, "x"); strings.ContainsAny(fixed, "+#") {
		c.Errorf("topic", "the topic %q has a wildcard, which is only for subscribing", f.Text)
	} else if err := checkName(fixed); err != nil && fixed != "" {
		c.Errorf("topic", "the topic %q %v", f.Text, err)
	}
	return t
}

// fill gives a row's topic. A value fills no more than its level, and an array one level with each element.
func (t template) fill(row *event.Row) (string, error) {
	if t.holes == nil {
		return t.texts[0], nil
	}
	name := t.texts[0]
	for i, hole := range t.holes {
		value, err := hole.Eval(row)
		if err != nil {
			return "", err
		}
		levels, err := levelsOf(value)
		if err != nil {
			return "", fmt.Errorf("{%s} in the topic %w", hole, err)
		}
		name += strings.Join(levels, "/") + t.texts[i+1]
	}
	err := checkName(name)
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
