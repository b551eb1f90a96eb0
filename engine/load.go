package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// Misfit is the error for a file that has changed in a way that the store cannot follow.
type Misfit struct{ lines []string }

func (m *Misfit) Error() string { return strings.Join(m.lines, "\n") }

// Load makes p the engine's plan, after forgetting the state and positions of
// the pipelines in reset. Parts that are running go on under p. If what is
// stored does not fit p, the error is a [Misfit] and nothing changes.
func (e *Engine) Load(p *plan.Plan, reset []string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.swept(); err != nil {
		return err
	}
	ctx := context.Background()
	anew, err := e.checkFit(ctx, p, reset)
	if err != nil {
		return err
	}
	return e.pausing(p, func() error {
		if err := declare(e.env.Log, p); err != nil {
			return err
		}
		if err := e.carryOut(ctx, anew); err != nil {
			return err
		}
		for _, name := range reset {
			delete(e.baseline, p.IDOf(name))
		}
		e.plan = p
		return e.noteBaseline()
	})
}

func (e *Engine) changes(p *plan.Pipeline) ([]string, error) { return task.Changes(e.env.Log, p) }

// checkFit gives the reset that must come before p, if p then fits what is stored.
func (c *core) checkFit(ctx context.Context, p *plan.Plan, names []string) (reset, error) {
	anew, err := c.planReset(ctx, p, names)
	if err != nil {
		return anew, err
	}
	lines, err := repartitioned(c.env.Log, p)
	if err != nil {
		return anew, err
	}
	for _, pipeline := range p.Pipelines {
		if anew.has(pipeline.ID) {
			continue
		}
		changes, err := c.backend.changes(pipeline)
		if err == nil && changes == nil {
			changes, err = c.rewirings(p, pipeline)
		}
		if err != nil {
			return anew, err
		}
		if len(changes) > 0 {
			lines = append(lines, fmt.Sprintf("pipeline %[1]s has changed, and its stored state no longer fits: %[2]s.\n"+
				"  To rebuild the state from history, publishing no old rows: weir replay FILE %[1]s --apply\n"+
				"  To forget it and start again, publishing all rows anew:    weir run FILE --reset %[1]s",
				pipeline.Name, strings.Join(changes, "; ")))
		}
	}
	sinks, err := c.rewiredSinks(ctx, p)
	lines = append(lines, sinks...)
	if err == nil && lines != nil {
		return anew, &Misfit{lines}
	}
	return anew, err
}

func repartitioned(l log.Log, p *plan.Plan) (lines []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(p.Topics)) {
		stored, err := l.Topic(name)
		if errors.Is(err, log.ErrNoTopic) {
			continue
		} else if err != nil {
			return nil, err
		}
		if want := p.Topics[name].Partitions; want != stored.Partitions {
			lines = append(lines, fmt.Sprintf("topic %s has %d partitions and cannot change to %d: "+
				"its keys would move, and each key's order would be lost. "+
				"Keep partitions: %[2]d, or give the topic a new name.", name, stored.Partitions, want))
		}
	}
	return lines, nil
}

func configs(p *plan.Plan) []log.TopicConfig {
	topics := commonConfigs(p)
	for _, pipeline := range p.Pipelines {
		topics = append(topics, task.HiddenTopics(pipeline)...)
	}
	return topics
}

// commonConfigs lists the topics that p needs on any kind of log.
func commonConfigs(p *plan.Plan) (topics []log.TopicConfig) {
	for _, name := range slices.Sorted(maps.Keys(p.Topics)) {
		topics = append(topics, p.Topics[name].TopicConfig)
	}
	for _, sink := range p.Sinks {
		returned := log.TopicConfig{Name: aside.ReturnTopic(sink.ID), Partitions: 1, Retention: sink.Failed.Retention}
		topics = append(topics, returned)
	}
	return topics
}

func declare(l log.Log, p *plan.Plan) error {
	for _, config := range configs(p) {
		if err := l.Declare(config); err != nil {
			return err
		}
	}
	return nil
}
