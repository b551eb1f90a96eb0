package pipelines

import (
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/settings"
	"github.com/weir/weir/pipelines/internal/tree"
)

func (l *loader) loadTests(tests settings.Named[[]testSettings]) {
	for _, declared := range tests {
		test := plan.Test{Name: declared.Key.Text}
		for _, s := range declared.Value {
			test.Steps = append(test.Steps, plan.TestStep{
				Place:  fmt.Sprintf("%s:%d", l.path, s.line(declared.Key)),
				Given:  l.testEvents(s.Given),
				Wait:   s.Wait,
				Expect: l.testEvents(s.Expect),
			})
		}
		if !slices.ContainsFunc(declared.Value, func(s testSettings) bool { return len(s.Expect) > 0 }) {
			l.report.Errorf(declared.Key.Place, `the test %s expects nothing: add "expect", with the rows of a topic`,
				declared.Key.Quote())
		}
		l.plan.Tests = append(l.plan.Tests, test)
	}
}

// line is where to look when a step of the named test fails.
func (s testSettings) line(test *tree.Node) int {
	switch {
	case len(s.Expect) > 0:
		return s.Expect[0].Key.Line
	case len(s.Given) > 0:
		return s.Given[0].Key.Line
	}
	return test.Line
}

func (l *loader) testEvents(byTopic settings.Named[[]settings.Raw]) (all []plan.TestEvents) {
	for _, list := range byTopic {
		events := plan.TestEvents{Topic: l.readTopic(list.Key).Name}
		for _, written := range list.Value {
			_, keyed := written.Find("$key")
			events.Keyed = events.Keyed || keyed
			events.Events = append(events.Events, l.testEvent(written.Node))
		}
		all = append(all, events)
	}
	return all
}

// testEvent takes $key and $headers out of what is written. The rest is the body.
func (l *loader) testEvent(written *tree.Node) (e event.Event) {
	body := *written
	body.Entries = nil
	for _, entry := range written.Entries {
		switch entry.Key.Text {
		case "$key":
			if entry.Value.Kind != tree.Null {
				e.Key = textOf(entry.Value)
			}
		case "$headers":
			if entry.Value.Kind != tree.Map && entry.Value.Kind != tree.Broken {
				l.report.Errorf(entry.Key.Place, `"$headers" takes a map, as in {$headers: {unit: km}}`)
			}
			for _, header := range entry.Value.Entries {
				e.Headers = append(e.Headers, event.Header{Name: header.Key.Text, Value: textOf(header.Value)})
			}
		default:
			body.Entries = append(body.Entries, entry)
		}
	}
	e.Body = l.body(&body)
	return e
}

// textOf gives a single value as it stands, and anything else as JSON.
func textOf(written *tree.Node) []byte {
	if written.Kind == tree.Scalar {
		return []byte(written.Text)
	}
	return written.AppendJSON(nil)
}

// body gives an event's JSON or, for {$body: TEXT}, that text as it stands.
func (l *loader) body(written *tree.Node) []byte {
	raw, ok := written.Find("$body")
	switch {
	case !ok:
		return written.AppendJSON(nil)
	case len(written.Entries) > 1 || raw.Value.Kind != tree.Scalar && raw.Value.Kind != tree.Broken:
		l.report.Errorf(raw.Key.Place,
			`"$body" is the whole event, as text: write it with no fields beside it, as in {$body: 'GET /'}`)
	}
	return []byte(raw.Value.Text)
}
