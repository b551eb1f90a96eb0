package plan

import "slices"

// Role is a section of the file that has parts.
type Role string

// The roles.
const (
	SourceRole   Role = "source"
	PipelineRole Role = "pipeline"
	SinkRole     Role = "sink"
	QueueRole    Role = "queue"
)

// What follows a part's ID in the names of its late and failed topics.
const (
	LateSuffix   = ".late"
	FailedSuffix = ".failed"
)

// Part is a source, pipeline, sink or queue in outline, as a file or a store has it.
//
// Users know a part by its Name. All that is stored of it goes by its ID, which
// is the name unless the file gives another. So a rename moves nothing.
type Part struct {
	Role     Role
	Name, ID string
	Kind     string // of a source or sink
	// Reads and Writes name topics. Writes leaves out the late and the failed one.
	Reads, Writes []string
	StartLatest   bool
}

// Parts lists the sources, pipelines, sinks and queues.
func (p *Plan) Parts() (parts []Part) {
	for _, s := range p.Sources {
		parts = append(parts, Part{Role: SourceRole, Name: s.Name, ID: s.ID, Kind: s.Kind, Writes: []string{s.To.Name}})
	}
	for _, pipeline := range p.Pipelines {
		parts = append(parts, pipeline.outline())
	}
	for _, s := range p.Sinks {
		parts = append(parts, Part{
			Role: SinkRole, Name: s.Name, ID: s.ID, Kind: s.Kind,
			Reads: []string{s.From.Name}, StartLatest: s.StartLatest,
		})
	}
	for _, q := range p.Queues {
		reads := []string{q.From.Name}
		parts = append(parts, Part{Role: QueueRole, Name: q.Name, ID: q.ID, Reads: reads, StartLatest: q.StartLatest})
	}
	return parts
}

func (p *Pipeline) outline() Part {
	part := Part{Role: PipelineRole, Name: p.Name, ID: p.ID, StartLatest: p.StartLatest}
	for _, in := range p.Inputs {
		part.Reads = append(part.Reads, in.Topic.Name)
	}
	for _, out := range p.To {
		part.Writes = append(part.Writes, out.Topic.Name)
	}
	return part
}

// Is reports whether the two are one part, whatever their names.
func (p Part) Is(other Part) bool { return p.Role == other.Role && p.ID == other.ID }

// Asides names the part's late and failed topics.
func (p Part) Asides() []string {
	switch p.Role {
	case SourceRole:
		return nil
	case PipelineRole:
		return []string{p.ID + LateSuffix, p.ID + FailedSuffix}
	}
	return []string{p.ID + FailedSuffix}
}

// IDOf gives the ID of the part with this name, or the name if there is none.
func (p *Plan) IDOf(name string) string {
	for _, part := range p.Parts() {
		if part.Name == name {
			return part.ID
		}
	}
	return name
}

// PipelineNames lists the pipelines, in their order.
func (p *Plan) PipelineNames() (names []string) {
	for _, pipeline := range p.Pipelines {
		names = append(names, pipeline.Name)
	}
	return names
}

// ReaderNames lists the pipelines and the sinks.
func (p *Plan) ReaderNames() []string {
	names := p.PipelineNames()
	for _, sink := range p.Sinks {
		names = append(names, sink.Name)
	}
	return names
}

// PartNames lists the pipelines, the sinks and the sources.
func (p *Plan) PartNames() []string {
	names := p.ReaderNames()
	for _, source := range p.Sources {
		names = append(names, source.Name)
	}
	return names
}

// TestNames lists the tests.
func (p *Plan) TestNames() (names []string) {
	for _, test := range p.Tests {
		names = append(names, test.Name)
	}
	return names
}

// Writes reports whether p adds to the topic, as an output or as its late or failed topic.
func (p *Pipeline) Writes(topic string) bool {
	isOutput := slices.ContainsFunc(p.To, func(out Output) bool { return out.Topic.Name == topic })
	return isOutput || p.Late.Name == topic || p.Failed.Name == topic
}
