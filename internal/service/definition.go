package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/pipelines"
)

// Graph implements [api.Definitions].
func (ns *Namespace) Graph(ctx context.Context) ([]api.Link, error) {
	links := []api.Link{}
	err := ns.withStore(ctx, func() error {
		p, err := ns.Defined()
		if p == nil {
			return err
		}
		for _, source := range p.Sources {
			links = append(links, api.Link{
				Name: source.Name, Role: string(status.Source), Kind: source.Kind, To: []string{source.To.Name},
			})
		}
		for _, pipeline := range p.Pipelines {
			links = append(links, linkOf(pipeline))
		}
		for _, sink := range p.Sinks {
			links = append(links, api.Link{
				Name: sink.Name, Role: string(status.Sink), Kind: sink.Kind, From: []string{sink.From.Name},
				Failed: sink.Failed.Name,
			})
		}
		for _, queue := range p.Queues {
			links = append(links, api.Link{
				Name: queue.Name, Role: "queue", From: []string{queue.From.Name}, Failed: queue.Failed.Name,
			})
		}
		return nil
	})
	return links, err
}

func linkOf(p *plan.Pipeline) api.Link {
	link := api.Link{Name: p.Name, Role: string(status.Pipeline), From: p.From, Late: p.Late.Name, Failed: p.Failed.Name}
	for _, input := range p.Inputs {
		if !slices.Contains(p.From, input.Topic.Name) {
			link.Sides = append(link.Sides, input.Topic.Name)
		}
	}
	for _, output := range p.To {
		if !slices.Contains(link.To, output.Topic.Name) {
			link.To = append(link.To, output.Topic.Name)
		}
	}
	return link
}

// definitionOf gives the stored definition, which unlike the plan's has what was applied since the start.
func (ns *Namespace) definitionOf(pipeline string) ([]byte, error) {
	var known []string
	p, err := ns.Defined()
	if err != nil {
		return nil, err
	}
	if p != nil {
		known = p.PipelineNames()
	}
	if err := MustKnow("pipeline", known, pipeline); err != nil {
		return nil, err
	}
	s, err := ns.readStored()
	return s.Definition, err
}

// Pipeline implements [api.Definitions].
func (ns *Namespace) Pipeline(ctx context.Context, name string) (pipeline api.Pipeline, err error) {
	err = ns.withStore(ctx, func() error {
		definition, err := ns.definitionOf(name)
		if err == nil {
			pipeline.YAML, pipeline.Steps, err = pipelines.Excerpt(definition, name)
		}
		return err
	})
	pipeline.Steps = append([]string{}, pipeline.Steps...)
	return pipeline, err
}

func (ns *Namespace) revise(
	pipeline, text string, warn func(place, message string),
) (*plan.Plan, []pipelines.Finding, error) {
	definition, err := ns.definitionOf(pipeline)
	if err != nil {
		return nil, nil, err
	}
	return pipelines.Revise(definition, pipeline, []byte(text), pipelines.Options{
		Parts: ns.options.Language.Parts, Warn: warn,
	})
}

// Check implements [api.Definitions].
func (ns *Namespace) Check(ctx context.Context, pipeline string, revised api.Revision) (api.Checked, error) {
	checked := api.Checked{Findings: []api.Finding{}}
	err := ns.withStore(ctx, func() error {
		p, findings, err := ns.revise(pipeline, revised.YAML, nil)
		checked.Valid = p != nil
		for _, f := range findings {
			checked.Findings = append(checked.Findings, api.Finding{
				Line: f.Line, Column: f.Column, Message: f.Message, Warning: f.Warning,
			})
		}
		return err
	})
	return checked, err
}

// trialPlan gives the plan of a replay that has YAML. Its warnings go to the client, who has written them.
func (ns *Namespace) trialPlan(request api.Replay, notice func(string)) (*plan.Plan, error) {
	if request.Apply || request.To != "" || len(request.Definition) > 0 {
		return nil, api.Errorf(api.Invalid,
			"yaml is for a trial, which changes nothing, so it cannot go with apply, to or definition")
	}
	p, findings, err := ns.revise(request.Pipeline, request.YAML,
		func(place, message string) { notice(place + ": " + message) })
	if p != nil || err != nil {
		return p, Classify(err)
	}
	var mistakes []string
	for _, finding := range findings {
		mistakes = append(mistakes, finding.String())
	}
	return nil, api.Errorf(api.Invalid, "%s", strings.Join(mistakes, "\n"))
}

func noteUnseenFields(p *plan.Plan, pipeline string, notice func(string)) {
	at := slices.IndexFunc(p.Pipelines, func(other *plan.Pipeline) bool { return other.Name == pipeline })
	for _, field := range p.Pipelines[at].Layout.Unseen() {
		notice(fmt.Sprintf("no event has had the field %q", field.Name()))
	}
}
