package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
)

// sample is one timed run.
type sample struct {
	Suite    string    `json:"suite"`
	Workload string    `json:"workload"`
	Engine   string    `json:"engine"`
	Began    time.Time `json:"began"` // of the whole benchmark; samples that share it are paired, round by round
	Events   int       `json:"events"`
	Seconds  float64   `json:"seconds"`
	AnonMB   float64   `json:"anon_mb,omitempty"`
	Launch   float64   `json:"launch,omitempty"` // seconds to start a peer's process, which are not in Seconds
	Deploy   float64   `json:"deploy,omitempty"` // nor are these, to plan and deploy its job
}

// results holds the newest samples of each engine on each workload,
// so that Weir can be run alone beside a peer's earlier ones.
type results []sample

func (b *bench) readResults() (r results, err error) {
	text, err := os.ReadFile(b.path("results.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	return r, err
}

func (b *bench) record(s sample) error {
	s.Began = b.began
	fmt.Fprintf(os.Stderr, "%-8s %-22s %-8s %7.2f s %10.0f events/s\n", s.Suite, s.Workload, s.Engine, s.Seconds, s.rate())
	r, err := b.readResults()
	if err != nil {
		return err
	}
	r = slices.DeleteFunc(r, func(old sample) bool {
		return old.Workload == s.Workload && old.Engine == s.Engine && !old.Began.Equal(s.Began)
	})
	text, err := json.MarshalIndent(append(r, s), "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(b.path("results.json"), text, 0o644)
}

func (s sample) rate() float64   { return float64(s.Events) / s.Seconds }
func (s sample) memory() float64 { return s.AnonMB }

func (r results) where(chosen func(sample) bool) results {
	return slices.DeleteFunc(slices.Clone(r), func(s sample) bool { return !chosen(s) })
}

func (r results) of(workload, engine string) results {
	return r.where(func(s sample) bool { return s.Workload == workload && s.Engine == engine })
}

// figure is a measured number. The zero figure is one that was not measured.
type figure struct {
	value    float64
	unpaired bool
}

func (r results) median(of func(sample) float64) figure {
	if len(r) == 0 {
		return figure{}
	}
	var values []float64
	for _, s := range r {
		values = append(values, of(s))
	}
	return figure{value: median(values)}
}

// ratio is the median of the rounds' ratios or, for samples from different runs, the ratio of the medians.
func ratio(over, under results, of func(sample) float64) figure {
	if len(over) == 0 || len(under) == 0 {
		return figure{}
	}
	// An engine's rate on a workload depends on the scale.
	if over[0].Workload == under[0].Workload && over[0].Events != under[0].Events {
		return figure{}
	}
	if !over[0].Began.Equal(under[0].Began) {
		return figure{over.median(of).value / under.median(of).value, true}
	}
	var ratios []float64
	for i := range min(len(over), len(under)) {
		ratios = append(ratios, of(over[i])/of(under[i]))
	}
	return figure{value: median(ratios)}
}

// speed is how many times one engine's throughput is another's.
func (r results) speed(workload, engine, other string) figure {
	return ratio(r.of(workload, engine), r.of(workload, other), sample.rate)
}
