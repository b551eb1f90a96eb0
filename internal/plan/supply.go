package plan

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/weir/weir/engine/flow"
)

// Supply says what kinds of source fill a topic, directly or through pipelines.
type Supply struct {
	Finite bool `json:"finite,omitempty"`
	Piped  bool `json:"piped,omitempty"`  // a finite one that is a [flow.Piped]
	Merged bool `json:"merged,omitempty"` // an endless one that is a [flow.Merger]
}

// Or gives the kinds that are in either.
func (s Supply) Or(other Supply) Supply {
	return Supply{s.Finite || other.Finite, s.Piped || other.Piped, s.Merged || other.Merged}
}

// Supply gives the source's kind.
func (s *Source) Supply() Supply {
	if s.Finite() {
		pipe, ok := s.Source.(flow.Piped)
		return Supply{Finite: true, Piped: ok && pipe.Piped()}
	}
	merger, ok := s.Source.(flow.Merger)
	return Supply{Merged: ok && merger.Merges()}
}

// Awaits reports whether the input's clock waits for sources.
func (in *Input) Awaits() bool { return in.AwaitsEnd || in.AwaitsBacklog }

// AwaitsMore reports whether the clock waits for more than it did under a file that gave it these flags.
func (in *Input) AwaitsMore(statedLateness, neverLate bool) bool {
	return statedLateness && in.AwaitsEnd || neverLate && in.Awaits()
}

// Timing is a checksum of the settings by which an input's events move its clock, to tell when they change.
func (in *Input) Timing() uint32 {
	return crc32.ChecksumIEEE(fmt.Appendln(nil, in.TimeText, in.Lateness, in.StatedLateness))
}

// Clocked reports whether p reads the topic for more than looking up.
func (p *Pipeline) Clocked(topic string) bool {
	joins := func(s Step) bool { return s.Side != nil && !s.Side.Table && s.Side.Topic == topic }
	return slices.Contains(p.From, topic) || slices.ContainsFunc(p.Steps, joins)
}

// CanBeLate reports whether an event can be late for some step of p.
func (p *Pipeline) CanBeLate() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Late != nil || s.InTimeOrder })
}
