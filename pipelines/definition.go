package pipelines

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/jsonlimit"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/tree"
)

const definitionVersion = 1

// definition is a plan's Definition: the sections that hold no secrets, with
// their variables filled in and their places kept for messages.
type definition struct {
	Version  int        `json:"version"`
	Path     string     `json:"path"`
	Folder   string     `json:"folder"`
	Sections *tree.Node `json:"sections"`
	Outline  outline    `json:"outline"`
}

// outline is all that topics and pipelines depend on of a file's connectors.
type outline struct {
	Fed      []string               `json:"fed"`                // the topics that sources fill
	Sinks    []string               `json:"sinks"`              // by ID; each has a failed topic
	Supplies map[string]plan.Supply `json:"supplies,omitempty"` // the kinds of those sources, by topic
}

func definedSections() []string {
	return []string{"namespace", "topics", "pipelines", "queues", "removed"}
}

func (l *loader) define(root *tree.Node, connectors outline) {
	sections := &tree.Node{Kind: tree.Map, Place: root.Place}
	for _, name := range definedSections() {
		if section, ok := root.Find(name); ok {
			sections.Entries = append(sections.Entries, section)
		}
	}
	for _, source := range l.plan.Sources {
		connectors.Fed = append(connectors.Fed, source.To.Name)
	}
	for _, sink := range l.plan.Sinks {
		connectors.Sinks = append(connectors.Sinks, sink.ID)
	}
	connectors.Supplies = l.sourceSupplies(connectors)
	l.plan.Fingerprint = sha256.Sum256(fmt.Append(sections.AppendJSON(nil), connectors))
	var err error
	l.plan.Definition, err = json.Marshal(definition{definitionVersion, l.path, l.decoder.Folder, sections, connectors})
	if err != nil {
		l.report.Errorf(root.Place, "cannot encode the definition: %v", err)
	}
}

// Restore makes the topics, pipelines and queues of a plan again from its
// Definition. It needs the same parts, and neither the file nor the environment.
func Restore(encoded []byte, o Options) (*plan.Plan, error) {
	var d definition
	if err := jsonlimit.Unmarshal(encoded, &d); err != nil {
		return nil, fmt.Errorf("the stored definition is damaged: %w", err)
	}
	if d.Version != definitionVersion || d.Sections == nil {
		return nil, fmt.Errorf("the stored definition has version %d, and this Weir reads version %d",
			d.Version, definitionVersion)
	}
	// A replay's definition comes from a client, and other sections could name this machine's files.
	for _, section := range d.Sections.Entries {
		if section.Key == nil || !slices.Contains(definedSections(), section.Key.Text) {
			return nil, errors.New("a definition may hold only a namespace, topics, pipelines, queues and removed parts")
		}
	}
	p, findings := newLoader(d.Path, d.Folder, o).load(d.Sections, d.Outline)
	if p != nil {
		return p, nil
	}
	var mistakes []error
	for _, finding := range slices.DeleteFunc(findings, func(f Finding) bool { return f.Warning }) {
		mistakes = append(mistakes, errors.New(finding.String()))
	}
	return nil, fmt.Errorf("the stored definition does not fit this program, which may lack a part that it names:\n%w",
		errors.Join(mistakes...))
}
