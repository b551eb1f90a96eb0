package pipelines

import (
	"fmt"
	"slices"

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
				Given:  l.bodies(s.Given),
				Wait:   s.Wait,
				Expect: l.bodies(s.Expect),
			})
		}
		if !slices.ContainsFunc(declared.Value, func(s testSettings) bool { return len(s.Expect) > 0 }) {
			l.report.Errorf(declared.Key.Place, `the test %s expects nothing: add "expect", with the rows of a topic`, declared.Key.Quote())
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

func (l *loader) bodies(byTopic settings.Named[[]settings.Raw]) (all []plan.Bodies) {
	for _, events := range byTopic {
		bodies := plan.Bodies{Topic: l.readTopic(events.Key).Name}
		for _, body := range events.Value {
			bodies.Bodies = append(bodies.Bodies, l.body(body.Node))
		}
		all = append(all, bodies)
	}
	return all
}

// body gives an event's JSON or, for {$body: TEXT}, that text as it stands.
func (l *loader) body(written *tree.Node) []byte {
	raw, ok := written.Find("$body")
	switch {
	case !ok:
		return written.AppendJSON(nil)
	case len(written.Entries) > 1 || raw.Value.Kind != tree.Scalar && raw.Value.Kind != tree.Broken:
		l.report.Errorf(raw.Key.Place, `"$body" is the whole event, as text: write it alone, as in {$body: 'GET /'}`)
	}
	return []byte(raw.Value.Text)
}
