package pipelines

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/report"
	"github.com/weir/weir/pipelines/internal/tree"
)

// Excerpt gives one pipeline of a plan's Definition as YAML, whole and for each of its steps.
func Excerpt(encoded []byte, pipeline string) (whole string, steps []string, err error) {
	_, entry, err := findPipeline(encoded, pipeline)
	if err != nil {
		return "", nil, err
	}
	for _, step := range stepsOf(entry.Value) {
		steps = append(steps, step.YAML())
	}
	return entry.Value.YAML() + "\n", steps, nil
}

// Revise checks text in place of a pipeline's [Excerpt], as [Load] checks a file.
// A finding on line 0 is about another part, which the change would break.
//
// The text may come from a client, so it reaches neither the environment nor
// files: a value with a variable, and a step that can name a file, must be ones
// that the pipeline has already.
func Revise(encoded []byte, pipeline string, text []byte, o Options) (*plan.Plan, []Finding, error) {
	d, entry, err := findPipeline(encoded, pipeline)
	if err != nil {
		return nil, nil, err
	}
	d.Sections.Walk("", func(_ string, n *tree.Node) { n.Place = report.Place{} })
	l := newLoader(pipeline, d.Folder, o)
	revised, source := tree.Parse(text, func(string) (string, bool) { return "_", true }, l.report)
	before := l.report.Raised()
	l.keepVariables(revised, entry.Value)
	l.keepFiles(revised, entry.Value)
	if l.report.Raised() > before {
		return nil, l.findings(), nil
	}
	entry.Key.Place, entry.Value, l.source = revised.Place, revised, source
	p, findings := l.load(d.Sections, d.Outline)
	return p, slices.DeleteFunc(findings, func(f Finding) bool { return f.Warning && f.Line == 0 }), nil
}

func findPipeline(encoded []byte, name string) (d definition, entry *tree.Entry, err error) {
	if err := json.Unmarshal(encoded, &d); err != nil {
		return d, nil, fmt.Errorf("the stored definition is damaged: %w", err)
	}
	if section, ok := d.Sections.Find("pipelines"); ok {
		if i := slices.IndexFunc(section.Value.Entries, func(e tree.Entry) bool { return e.Key.Text == name }); i >= 0 {
			return d, &section.Value.Entries[i], nil
		}
	}
	return d, nil, fmt.Errorf("%w pipeline %q", plan.ErrNoPart, name)
}

func stepsOf(pipeline *tree.Node) []*tree.Node {
	steps, ok := pipeline.Find("steps")
	switch {
	case !ok:
		return nil
	case steps.Value.Kind == tree.Map: // one step may stand for a list
		return []*tree.Node{steps.Value}
	}
	return steps.Value.Items
}

// keepVariables fills in each variable of revised with the text that it has in the live pipeline.
// It refuses one that has moved to another key, where it could copy a secret into a row.
func (l *loader) keepVariables(revised, live *tree.Node) {
	type use struct{ path, written string }
	filled := map[use]*tree.Node{}
	live.Walk("", func(path string, n *tree.Node) {
		if n.FromEnvironment() {
			filled[use{path, n.Written()}] = n
		}
	})
	revised.Walk("", func(path string, n *tree.Node) {
		if !n.FromEnvironment() {
			return
		}
		kept, ok := filled[use{path, n.Written()}]
		if !ok {
			l.report.Errorf(n.Place,
				"a trial cannot read the environment: "+
					"leave %s as it is in the live pipeline, or write the value in its place", n.Quote())
			return
		}
		at := n.Place
		*n = *kept
		n.Place = at
	})
}

// keepFiles refuses a new or changed step whose settings can name a file.
func (l *loader) keepFiles(revised, live *tree.Node) {
	for _, step := range stepsOf(revised) {
		for _, entry := range step.Entries {
			kind, known := l.steps[entry.Key.Text]
			same := func(other *tree.Node) bool {
				twin, ok := other.Find(entry.Key.Text)
				return ok && slices.Equal(leaves(twin.Value), leaves(entry.Value))
			}
			if known && namesFile(kind.Settings()) && !slices.ContainsFunc(stepsOf(live), same) {
				l.report.Errorf(entry.Key.Place,
					"a trial cannot add or change the step %s, which can name a file: use weir replay",
					entry.Key.Quote())
			}
		}
	}
}

func leaves(n *tree.Node) (all []string) {
	n.Walk("", func(path string, n *tree.Node) { all = append(all, path+"="+n.Text) })
	return all
}

func namesFile(setting reflect.Type) bool {
	switch setting.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return namesFile(setting.Elem())
	case reflect.Struct:
		for field := range setting.Fields() {
			if (field.Anonymous || field.Tag.Get("key") != "") && namesFile(field.Type) {
				return true
			}
		}
	}
	return setting == reflect.TypeFor[flow.Path]()
}
