package pipelines

import (
	"slices"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/report"
	"github.com/weir/weir/pipelines/internal/settings"
	"github.com/weir/weir/pipelines/internal/tree"
)

// chain builds one pipeline's steps in order.
type chain struct {
	scope  *scope
	forget time.Duration

	steps          []plan.Step
	sides          []side
	earlier        []flow.Stage
	upstreamChecks []upstreamCheck
	makes          map[string]bool // for each field named so far, whether a step sets it before any reads it
	waiting        []qualifier     // the steps with no Open that none has taken yet
	// afterMistake says that there was a mistake since the last step with an Open. The next
	// step's complaints may then only follow from that mistake, so they are not reported.
	afterMistake bool
}

// qualifier is a step that only sets up a later one, as group and window do.
type qualifier struct {
	stage flow.Stage
	key   *tree.Node
}

func (c *chain) build(entries []settings.Raw) {
	for i, entry := range entries {
		for _, step := range c.split(entry.Node) {
			c.add(step, i+1)
		}
	}
	c.settle("at the end of the steps")
}

// split gives the step in one entry of steps. If the entry lacks a dash between steps, it gives each of them.
func (c *chain) split(entry *tree.Node) (steps []tree.Entry) {
	l := c.scope.loader
	switch {
	case entry.Kind == tree.Broken:
	case entry.Kind == tree.Scalar && !entry.FromEnvironment() && plan.IsName(entry.Text):
		return []tree.Entry{{Key: entry, Value: &tree.Node{Place: entry.Place}}}
	case len(entry.Entries) == 0:
		l.report.Errorf(entry.Place, `a step is written "- name: settings", with a space after the colon`)
	case len(entry.Entries) > 1 && entry.Entries[0].Value.Kind == tree.Null:
		first, second := entry.Entries[0].Key, entry.Entries[1].Key
		l.report.Errorf(second.Place, "%s stands beside the step %s: indent it further, to put it under that step",
			second.Quote(), first.Quote())
	default:
		steps = entry.Entries[:1:1]
		for _, extra := range entry.Entries[1:] {
			if _, isStep := l.steps[extra.Key.Text]; isStep {
				l.report.Errorf(extra.Key.Place, `the step %s needs a "- " of its own`, extra.Key.Quote())
				steps = append(steps, extra)
			} else {
				l.report.Errorf(extra.Key.Place,
					"%s stands beside the step %s: indent it under that step, or move it out of the steps",
					extra.Key.Quote(), steps[0].Key.Quote())
			}
		}
		return steps
	}
	c.afterMistake = true
	return nil
}

func (c *chain) add(step tree.Entry, number int) {
	l := c.scope.loader
	kind, known := l.steps[step.Key.Text]
	if !known {
		l.report.Errorf(step.Key.Place, "unknown step %s: %s",
			step.Key.Quote(), report.Suggest(step.Key.Text, l.steps.names()))
		c.afterMistake = true
		return
	}
	b := &builder{checker{scope: c.scope, entry: step, muted: c.afterMistake}, c}
	stage, valid := kind.build(&b.checker, b)
	stage.Name = kind.Name
	c.noteFields(stage)
	c.noteUpstreamCheck(stage, step.Key)
	c.earlier = append(c.earlier, stage)
	if stage.Side != nil && (valid || stage.Side.Topic != "") {
		c.sides = append(c.sides, sideOf(*stage.Side, step))
	}
	if stage.Open == nil {
		_, repeated := c.take(stage.Name)
		if repeated && !c.afterMistake {
			l.report.Errorf(step.Key.Place, "%q is given twice for the same step: keep one", stage.Name)
		}
		c.waiting = append(c.waiting, qualifier{stage, step.Key})
		c.afterMistake = c.afterMistake || !valid
		return
	}
	c.steps = append(c.steps, plan.Step{Stage: stage, Number: number})
	c.settle("on the " + step.Key.Quote() + " after it")
}

// settle reports the qualifiers that nothing has taken.
func (c *chain) settle(where string) {
	if l := c.scope.loader; !c.afterMistake {
		for _, q := range c.waiting {
			fix := "follow it at once with a step that uses it"
			if takers := l.takersOf(q.stage.Name); len(takers) > 0 {
				fix = "it must be followed at once by " + report.Either(takers)
			}
			l.report.Errorf(q.key.Place, "%q has no effect %s: %s", q.stage.Name, where, fix)
		}
	}
	c.waiting, c.afterMistake = nil, false
}

// takersOf names the steps that use a qualifier. Only their code knows, so each
// is built from its example, by a loader whose findings go nowhere.
func (l *loader) takersOf(name string) []string {
	if !l.triedExamples {
		l.triedExamples = true
		trial, decoder := *l, *l.decoder
		trial.report = &report.Report{}
		trial.decoder, decoder.Report = &decoder, trial.report
		for _, kind := range l.steps {
			example, _ := tree.Parse([]byte(kind.Example), func(string) (string, bool) { return "", true }, trial.report)
			entries := make([]settings.Raw, len(example.Items))
			for i, item := range example.Items {
				entries[i].Node = item
			}
			(&chain{scope: trial.newScope()}).build(entries)
		}
	}
	return slices.Sorted(slices.Values(l.takers[name]))
}

// builder implements flow.Builder for one step.
type builder struct {
	checker
	chain *chain
}

func (b *builder) Take(name string) (flow.Stage, bool) {
	if takers, taker := b.loader.takers, b.entry.Key.Text; !slices.Contains(takers[name], taker) {
		takers[name] = append(takers[name], taker)
	}
	return b.chain.take(name)
}

func (c *chain) take(name string) (flow.Stage, bool) {
	for i, q := range c.waiting {
		if q.stage.Name == name {
			c.waiting = slices.Delete(c.waiting, i, i+1)
			return q.stage, true
		}
	}
	return flow.Stage{}, false
}

func (b *builder) Earlier() []flow.Stage { return slices.Clip(b.chain.earlier) }

func (b *builder) Forget() time.Duration { return b.chain.forget }
