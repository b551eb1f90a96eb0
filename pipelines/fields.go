package pipelines

import (
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// noteFields records which fields the step just built is the first to name, and whether it makes them.
func (c *chain) noteFields(stage flow.Stage) {
	if c.makes == nil {
		c.makes = map[string]bool{}
	}
	read, others, _ := c.scope.layout.Names()
	for _, name := range slices.Concat(read, others) {
		if _, named := c.makes[name]; !named {
			c.makes[name] = !stage.DropsFields && slices.Contains(others, name)
		}
	}
}

// tellFields tells each source that asks which fields the file expects of its events.
func (l *loader) tellFields() {
	if l.report.Raised() > 0 {
		return // there may be a cycle
	}
	known := map[*topic]expectation{}
	for _, source := range l.plan.Sources {
		matcher, asks := source.Source.(flow.FieldMatcher)
		if !asks {
			continue
		}
		names := l.expected(l.topicNamed(source.To.Name), known).fields
		source.Source = matcher.WithFields(names)
		if !source.Finite() { // a changed Definition restarts the source, and a pipe would lose its input
			source.Definition += fmt.Sprintf(" for %q", names)
		}
	}
}

// expectation is the names that a file reads from a topic's events, directly or downstream of it.
type expectation struct {
	fields  []string
	members []string // of the objects in their fields
}

func (e *expectation) add(other expectation) {
	e.fields = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.fields, other.fields))))
	e.members = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.members, other.members))))
}

func expectationOf(layout *event.Layout) expectation {
	read, others, members := layout.Names()
	return expectation{append(read, others...), members}
}

func (l *loader) expected(t *topic, known map[*topic]expectation) expectation {
	if e, ok := known[t]; ok {
		return e
	}
	own := l.newScope()
	own.Expr(t.settings.Time)
	own.Expr(t.settings.Key)
	var e expectation
	e.add(expectationOf(own.layout))
	for _, r := range l.readers {
		reads := slices.ContainsFunc(r.inputs, func(input reading) bool { return input.topic == t })
		if !reads || r.pipeline == nil {
			continue
		}
		theirs := l.expectedBy(r, known)
		if slices.Contains(r.pipeline.From, t.Name) {
			e.add(theirs)
		} else { // a lookup or a join puts these events under a field
			e.add(expectation{fields: theirs.members})
		}
	}
	for _, queue := range l.plan.Queues {
		if queue.From == t.Topic {
			e.add(expectationOf(queue.Layout))
		}
	}
	for _, sink := range l.plan.Sinks {
		if picker, picks := sink.Sink.(flow.FieldPicker); picks && sink.From == t.Topic {
			e.add(expectation{fields: picker.Fields()})
		}
	}
	known[t] = e
	return e
}

// expectedBy gives what a pipeline, and all that follows it, reads and does not make itself.
func (l *loader) expectedBy(r *reader, known map[*topic]expectation) expectation {
	e := expectationOf(r.pipeline.Layout)
	for _, to := range r.pipeline.To {
		e.add(l.expected(l.topicNamed(to.Topic.Name), known))
	}
	e.fields = slices.DeleteFunc(e.fields, func(name string) bool { return r.chain.makes[name] })
	return e
}
