// Package status holds what the engine tells about its parts. The JSON names
// are those of weir status --json.
package status

import (
	"fmt"
	"time"
)

// Part is a source, a pipeline or a sink.
type Part struct {
	Name    string   `json:"name"`
	ID      string   `json:"-"` // which its late and failed topics are named after
	Role    Role     `json:"role"`
	Running bool     `json:"running"`
	Trouble string   `json:"trouble,omitempty"` // why it is being retried, or has stopped
	From    []string `json:"from,omitempty"`
	To      []string `json:"to,omitempty"`
	// Lag counts the offsets that are yet to be read.
	Lag int64 `json:"lag"`
	// Activity is set for a pipeline or sink that runs.
	Activity Activity `json:"activity,omitempty"`
	// Transaction is set while the part cannot read on until that ends.
	Transaction *Transaction `json:"transaction,omitempty"`
	// Total counts since the part first started, and Session since this process did.
	Total   Counts `json:"total"`
	Session Counts `json:"session"`
	// Done and Size are a finite source's progress, in a unit of its own.
	Done int64 `json:"done,omitempty"`
	Size int64 `json:"size,omitempty"`

	Clock *time.Time `json:"clock,omitempty"`
	Hold  *Hold      `json:"held_by,omitempty"`
	Steps []Step     `json:"steps,omitempty"`
}

// Role is what a part does.
type Role string

// The roles.
const (
	Source   Role = "source"
	Pipeline Role = "pipeline"
	Sink     Role = "sink"
)

// Activity is what a pipeline or sink is doing.
type Activity string

// The activities.
const (
	Busy    Activity = "busy"    // it has events to read, or rows to emit
	Waiting Activity = "waiting" // for events, or for a topic that it looks up to be filled
	Held    Activity = "held"    // by a Transaction
)

// Transaction is one that a Kafka producer has left open.
type Transaction struct {
	ID        string    `json:"id,omitempty"` // absent if the brokers do not tell
	Producer  int64     `json:"producer"`
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Since     time.Time `json:"since"`
}

func (t Transaction) String() string {
	name := "transaction"
	if t.ID != "" {
		name += fmt.Sprintf(" %q", t.ID)
	}
	return fmt.Sprintf("%s of producer %d, at offset %d in partition %d of %s since %s",
		name, t.Producer, t.Offset, t.Partition, t.Topic, t.Since.Format(time.RFC3339))
}

// Counts accounts for a part's events.
type Counts struct {
	Read    int64 `json:"read"`
	Written int64 `json:"written"`
	Late    int64 `json:"late"`
	Failed  int64 `json:"failed"`
	Skipped int64 `json:"skipped"` // input that a source could not make an event of
	Expired int64 `json:"expired"` // removed by retention before the part read them
}

// Plus gives the sum.
func (c Counts) Plus(other Counts) Counts { return c.Minus(Counts{}.Minus(other)) }

// Minus gives what was counted since earlier.
func (c Counts) Minus(earlier Counts) Counts {
	return Counts{
		Read: c.Read - earlier.Read, Written: c.Written - earlier.Written,
		Late: c.Late - earlier.Late, Failed: c.Failed - earlier.Failed,
		Skipped: c.Skipped - earlier.Skipped, Expired: c.Expired - earlier.Expired,
	}
}

// Hold is the partition that holds a pipeline's clock back.
type Hold struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Advice    string `json:"advice"` // why, and what to do about it
}

// Step is one step of a pipeline.
type Step struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
	In     int64  `json:"in"`
	Out    int64  `json:"out"`
	// Waiting counts open windows and held rows; the first is due when the clock reaches Until.
	Waiting int64      `json:"waiting,omitempty"`
	Until   *time.Time `json:"until,omitempty"`
}
