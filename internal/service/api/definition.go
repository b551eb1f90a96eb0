package api

import "context"

// Definitions is what a namespace shows of its file. That is nothing of connectors' settings, keys or the environment.
type Definitions interface {
	// Graph lists the sources, pipelines, sinks and queues.
	Graph(ctx context.Context) ([]Link, error)
	Pipeline(ctx context.Context, name string) (Pipeline, error)
	// Check finds the mistakes that a [Replay] with this YAML would refuse.
	Check(ctx context.Context, pipeline string, revised Revision) (Checked, error)
}

// Link is a part, and the topics that it joins.
type Link struct {
	Name string   `json:"name"`
	Role string   `json:"role"`           // source, pipeline, sink or queue
	Kind string   `json:"kind,omitempty"` // of a source or sink
	From []string `json:"from,omitempty"`
	// Sides has the topics that only a step reads, as lookup and join do.
	Sides  []string `json:"sides,omitempty"`
	To     []string `json:"to,omitempty"`
	Late   string   `json:"late,omitempty"`
	Failed string   `json:"failed,omitempty"`
}

// Pipeline is what stands under a pipeline's name in its file, whole and for each step.
type Pipeline struct {
	YAML  string   `json:"yaml"`
	Steps []string `json:"steps"`
}

// Revision is text to stand in place of a [Pipeline]'s.
type Revision struct {
	YAML string `json:"yaml"`
}

// Checked says whether a revision can run: that all its findings are warnings.
type Checked struct {
	Valid    bool      `json:"valid"`
	Findings []Finding `json:"findings"`
}

// Finding is a mistake or a warning. Line is 0 for one in another part of the file.
type Finding struct {
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
}
