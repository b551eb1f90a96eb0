package pipelines

import (
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/settings"
	"github.com/weir/weir/pipelines/internal/tree"
)

func (l *loader) loadPipelines(pipelines settings.Named[pipelineSettings]) {
	for _, declared := range pipelines {
		l.loadPipeline(l.newReader(declared.Key, declared.Value.identity), declared.Value)
	}
}

func (l *loader) loadPipeline(r *reader, s pipelineSettings) {
	scope := l.newScope()
	scope.locales = l.localesOf(s)
	p := &plan.Pipeline{
		Name:        r.name,
		ID:          r.id,
		Late:        r.write(l.topicNamed(r.id + lateSuffix)),
		Failed:      r.write(l.topicNamed(r.id + failedSuffix)),
		StartLatest: s.latest(),
		Layout:      scope.Layout(),
	}
	r.pipeline = p

	timed := map[*topic]bool{}
	for _, name := range s.From {
		t := l.readTopic(name.Node)
		if timed[t] {
			l.report.Errorf(name.Place, `%s is in "from" twice: remove one`, name.Quote())
		}
		r.read(t, name.Node)
		timed[t] = true
		p.From = append(p.From, t.Name)
	}

	chain := &chain{scope: scope, forget: s.Forget}
	chain.build(s.Steps)
	p.Steps, r.chain = chain.steps, chain
	var tables []*topic
	for _, side := range chain.sides {
		t := r.read(l.readTopic(side.named), side.named)
		if side.isTable {
			tables = append(tables, t)
		} else {
			timed[t] = true
		}
	}
	l.addInputs(r, s, scope, timed)
	for _, table := range tables {
		for t := range timed {
			table.LookedUpBy = append(table.LookedUpBy, t.Name)
		}
	}

	for _, output := range s.To {
		to := plan.Output{Topic: r.write(l.writtenTopic(output.Topic)), When: scope.Expr(output.When)}
		if to.When == nil && slices.Contains(p.To, to) {
			l.report.Errorf(output.Topic.Place, `%s is in "to" twice: remove one`, output.Topic.Quote())
		}
		p.To = append(p.To, to)
	}
}

// addInputs gives the pipeline each topic that it reads, once. A topic that is
// not among timed serves only as a table, and its events' times are not read.
func (l *loader) addInputs(r *reader, s pipelineSettings, scope *scope, timed map[*topic]bool) {
	own := l.timing(s.Time, s.timeReading)
	added := map[*topic]bool{}
	for _, read := range r.inputs {
		t := read.topic
		if added[t] {
			continue
		}
		added[t] = true
		input := &plan.Input{Topic: t.Topic, Lateness: t.settings.Lateness, Idle: t.settings.Idle}
		r.pipeline.Inputs = append(r.pipeline.Inputs, input)
		switch {
		case !timed[t]:
			timing{parser: t.timing.parser}.apply(input, scope)
		case s.Time.Text != "":
			own.apply(input, scope)
		default:
			t.timing.apply(input, scope)
		}
		if s.Lateness != nil {
			input.Lateness, input.StatedLateness = *s.Lateness, true
		} else if s.Time.Text == "" {
			l.followers = append(l.followers, input)
		}
	}
}

// side is a step's second input, with the place that names it.
type side struct {
	isTable bool
	named   *tree.Node
}

func sideOf(s flow.Side, step tree.Entry) side {
	for _, entry := range append([]tree.Entry{step}, step.Value.Entries...) {
		if entry.Value.Kind == tree.Scalar && entry.Value.Text == s.Topic {
			return side{s.Table, entry.Value}
		}
	}
	return side{s.Table, &tree.Node{Place: step.Key.Place, Text: s.Topic}}
}
