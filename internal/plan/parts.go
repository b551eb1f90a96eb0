package plan

import "slices"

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
	return p.Late.Name == topic || p.Failed.Name == topic || slices.ContainsFunc(p.To, func(out Output) bool { return out.Topic.Name == topic })
}
