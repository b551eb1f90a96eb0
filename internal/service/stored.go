package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines"
)

// DefinitionSetting is the name under which a namespace keeps the plan that was last run.
const DefinitionSetting = "definition"

// storedPlan is the file that was last run or applied, for commands that are given no file.
// It leaves out the connectors' settings, as those may hold secrets.
type storedPlan struct {
	Definition []byte      `json:"definition"`
	Sources    []connector `json:"sources"`
	Sinks      []connector `json:"sinks"`
}

type connector struct {
	Name   string `json:"name"`
	ID     string `json:"id,omitempty"` // the name, if absent
	Kind   string `json:"kind"`
	Topic  string `json:"topic"`
	Failed string `json:"failed,omitempty"`
}

func (c connector) id() string { return cmp.Or(c.ID, c.Name) }

func storedOf(p *plan.Plan) storedPlan {
	s := storedPlan{Definition: p.Definition}
	for _, source := range p.Sources {
		s.Sources = append(s.Sources, connector{source.Name, source.ID, source.Kind, source.To.Name, ""})
	}
	for _, sink := range p.Sinks {
		s.Sinks = append(s.Sinks, connector{sink.Name, sink.ID, sink.Kind, sink.From.Name, sink.Failed.Name})
	}
	return s
}

// readStored gives the zero value where no file has been run.
func (ns *Namespace) readStored() (s storedPlan, err error) {
	encoded, err := ns.storage.State.Setting(DefinitionSetting)
	if err == nil && encoded != nil {
		err = json.Unmarshal(encoded, &s)
	}
	return s, err
}

func (ns *Namespace) writeStored(s storedPlan) error {
	encoded, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if old, err := ns.storage.State.Setting(DefinitionSetting); err != nil || bytes.Equal(old, encoded) {
		return err
	}
	return ns.storage.State.SetSetting(DefinitionSetting, encoded)
}

// restore gives a plan whose connectors can be reported on, but not run.
func (ns *Namespace) restore(s storedPlan) (*plan.Plan, error) {
	p, err := pipelines.Restore(s.Definition, ns.options.Language)
	if err != nil {
		return nil, fmt.Errorf("namespace %s: %w", ns.options.Name, err)
	}
	for _, c := range s.Sources {
		if to := p.Topics[c.Topic]; to != nil {
			p.Sources = append(p.Sources, &plan.Source{
				Name: c.Name, ID: c.id(), Kind: c.Kind, To: to, Source: unconnected{},
			})
		}
	}
	for _, c := range s.Sinks {
		if from, failed := p.Topics[c.Topic], p.Topics[c.Failed]; from != nil && failed != nil {
			p.Sinks = append(p.Sinks, &plan.Sink{
				Name: c.Name, ID: c.id(), Kind: c.Kind, From: from, Failed: failed, Sink: unconnected{},
			})
		}
	}
	return p, nil
}

// unconnected is a source or sink whose settings are not known.
type unconnected struct{}

var errUnconnected = errors.New("sources and sinks run only under weir run")

func (unconnected) Finite() bool                         { return false }
func (unconnected) Run(context.Context, flow.Feed) error { return errUnconnected }
func (unconnected) Open(context.Context, flow.Outlet) (flow.Writer, error) {
	return nil, errUnconnected
}

// Restore gives the plan of a definition, with no sources or sinks.
func (ns *Namespace) Restore(definition []byte) (*plan.Plan, error) {
	return ns.restore(storedPlan{Definition: definition})
}
