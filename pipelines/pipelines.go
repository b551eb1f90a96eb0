// Package pipelines checks a Weir file against the parts that it may name, and
// makes a plan of it. It knows no step, source or sink by name.
package pipelines

import (
	"fmt"
	"path/filepath"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/report"
	"github.com/weir/weir/pipelines/internal/tree"
)

// Options is what a file is checked against.
type Options struct {
	// Parts is all that the file may name, beside Weir's own functions.
	Parts []flow.Part
	// Env looks up a ${NAME}, as os.LookupEnv does. With none, no variable is set.
	Env func(name string) (value string, set bool)
	// Warn is called with the warnings that expressions give while the plan runs. It may be nil.
	Warn func(place, message string)
	// Kafka and KafkaPrefix, where not empty, replace the brokers and the prefix of the file's kafka section.
	Kafka       []string
	KafkaPrefix string
	// Some says that only some of the file's parts are to run.
	Some bool
}

// Finding is a mistake in a file, or a warning about it.
type Finding struct {
	File         string
	Line, Column int
	Message      string
	Warning      bool
}

// String gives the finding on one line, as file:line:column: message.
func (f Finding) String() string {
	if f.Warning {
		return fmt.Sprintf("%s:%d:%d: warning: %s", f.File, f.Line, f.Column, f.Message)
	}
	return fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)
}

// Load checks the text of the file at path, which it does not open. The findings
// come in the file's order, and the plan is nil unless all of them are warnings.
func Load(path string, text []byte, o Options) (*plan.Plan, []Finding) {
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, []Finding{{File: path, Line: 1, Column: 1, Message: "cannot tell the file's folder: " + err.Error()}}
	}
	if o.Env == nil {
		o.Env = func(string) (string, bool) { return "", false }
	}
	l := newLoader(path, folder, o)
	root, source := tree.Parse(text, o.Env, l.report)
	l.source = source
	root, l.plan.BesideHub = withoutHub(root, o)
	return l.load(withKafka(root, o), outline{})
}

func (l *loader) findings() (findings []Finding) {
	for _, note := range l.report.Notes() {
		findings = append(findings, Finding{l.path, note.Line, note.Column, note.Message, note.Warning})
	}
	return findings
}

func (l *loader) place(at report.Place) string {
	return fmt.Sprintf("%s:%d:%d", l.path, at.Line, at.Column)
}
