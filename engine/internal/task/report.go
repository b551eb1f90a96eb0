package task

import (
	"math"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Report is where one seat stands.
type Report struct {
	record *record // nil if the seat has committed nothing
}

// ReportOf reads the checkpoint of a seat.
func ReportOf(l log.Log, pipeline, owner string) (Report, error) {
	r, err := loadAs(l, pipeline, owner)
	return Report{r}, err
}

// Reports has those of all seats, by stage and lane.
type Reports [][]Report

// Played is the last round that all lanes of a stage have played.
func (rs Reports) Played(stage int) int64 {
	played := int64(math.MaxInt64)
	for _, r := range rs[stage] {
		if r.record == nil {
			return 0
		}
		played = min(played, r.record.Lane.Round)
	}
	return played
}

// Done is the last round that has passed through all stages.
func (rs Reports) Done() int64 { return rs.Played(len(rs) - 1) }

// Clock is that of the pipeline's output.
func (rs Reports) Clock() clock.Reading {
	slowest := clock.At(event.MaxTime)
	for _, r := range rs[len(rs)-1] {
		if r.record == nil {
			return clock.At(event.MinTime)
		}
		slowest = slowest.Min(r.record.reading())
	}
	return slowest
}

// Clocks gives each lane's clocks of an input, or nil where it has none by these rules of time.
func (rs Reports) Clocks(in *plan.Input) []*clock.Topic {
	clocks := make([]*clock.Topic, len(rs[0]))
	for i, r := range rs[0] {
		if r.record != nil {
			if read := r.record.input(in.Topic.Name); read != nil && read.Time == in.TimeText {
				clocks[i] = read.Clock
			}
		}
	}
	return clocks
}

// Counts sums up those of all seats.
func (rs Reports) Counts() (sum status.Counts) {
	for _, r := range slices.Concat(rs...) {
		if r.record != nil {
			sum = sum.Plus(r.record.Counts)
		}
	}
	return sum
}

// Steps sums up what the lanes tell of each step of p.
func (rs Reports) Steps(p *plan.Pipeline) []status.Step {
	shape, steps := ShapeOf(p), make([]status.Step, len(p.Steps))
	for i, step := range p.Steps {
		steps[i] = status.Step{Number: step.Number, Name: step.Name}
	}
	for stage, lanes := range rs[:min(len(rs), shape.Stages())] {
		first, end := shape.starts[stage], shape.starts[stage+1]
		for _, r := range lanes {
			if r.record == nil {
				continue
			}
			for i, saved := range matchSteps(r.record.Steps, p.Steps[first:end]) {
				if saved != nil {
					addSaved(&steps[first+i], saved)
				}
			}
		}
	}
	return steps
}
