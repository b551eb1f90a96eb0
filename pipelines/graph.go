package pipelines

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/tree"
)

// reader is a pipeline, sink or queue, as a node of the graph that topics form.
type reader struct {
	name, id string
	pipeline *plan.Pipeline // nil for a sink or a queue
	chain    *chain         // the pipeline's steps
	inputs   []reading
	// entered and left are the marks of the depth-first search in visit.
	entered, left bool
}

// reading is a topic that a reader reads, with the place that names it.
type reading struct {
	topic *topic
	named *tree.Node
}

func (l *loader) newReader(name *tree.Node, s identity) *reader {
	r := &reader{name: name.Text, id: s.id(name).Text}
	l.readers = append(l.readers, r)
	return r
}

func (r *reader) read(t *topic, named *tree.Node) *topic {
	r.inputs = append(r.inputs, reading{t, named})
	return t
}

func (r *reader) write(t *topic) *plan.Topic {
	if len(t.writers) == 0 || t.writers[len(t.writers)-1] != r {
		t.writers = append(t.writers, r)
	}
	return t.Topic
}

// orderPipelines puts each pipeline in the plan after those that write what it
// reads, and reports the cycles that make that impossible.
func (l *loader) orderPipelines() {
	for _, r := range l.readers {
		l.visit(r, nil)
	}
}

// hop is one edge of a path upstream: a reader, and the input that the path follows.
type hop struct {
	reader *reader
	input  reading
}

func (l *loader) visit(r *reader, path []hop) {
	if r.left || l.report.Full() {
		return
	}
	if r.entered {
		l.reportCycle(path[slices.IndexFunc(path, func(h hop) bool { return h.reader == r }):])
		return
	}
	r.entered = true
	for _, input := range r.inputs {
		path = append(path, hop{r, input})
		for _, writer := range input.topic.writers {
			l.visit(writer, path)
		}
		path = path[:len(path)-1]
	}
	r.left = true
	if r.pipeline != nil {
		l.plan.Pipelines = append(l.plan.Pipelines, r.pipeline)
	}
}

func (l *loader) reportCycle(cycle []hop) {
	var words []string
	for _, h := range slices.Backward(cycle) {
		words = append(words, h.input.named.Quote(), h.reader.name)
	}
	start := cycle[len(cycle)-1].input.named
	l.report.Errorf(start.Place,
		"reading %s makes a cycle, %s -> %[1]s: events would go round for ever, so write to another topic",
		start.Quote(), strings.Join(words, " -> "))
}
