// Package api has the requests, answers and errors of a namespace, as they travel in JSON, and a small
// interface for each kind of work. Package service answers them, and package client sends them over HTTP.
package api

import (
	"context"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/status"
)

// Namespace is one namespace, in this process or in another. It is for code that hands a namespace on.
// Code that works on one asks only for the interfaces that it uses.
//
// Callbacks run one at a time, and not after the call has returned.
type Namespace interface {
	Topics
	Writer
	Reader
	Browser
	Groups
	Queues
	Publishers
	Pipelines
	Definitions
	Monitor
}

// Topics lists, creates and deletes topics.
type Topics interface {
	Topics(ctx context.Context) ([]Topic, error)
	Topic(ctx context.Context, name string) (Topic, error)
	CreateTopic(ctx context.Context, topic NewTopic) error
	// DeleteTopic refuses a topic that the namespace's file names.
	DeleteTopic(ctx context.Context, name string) error
}

// Writer publishes events.
type Writer interface {
	// Publish stores all of events or none. The topic places those with [AnyPartition].
	Publish(ctx context.Context, topic string, events []event.Event) (Receipt, error)
	PublishWith(ctx context.Context, topic string, events []event.Event, o PublishOptions) (Receipt, error)
}

// Reader reads a topic in arrival order.
type Reader interface {
	Consume(ctx context.Context, request Consume, to Consumer) error
}

// Pipelines works on the parts of the namespace's file.
type Pipelines interface {
	// Flush emits all that is open in the pipelines, or in all if none is named.
	Flush(ctx context.Context, pipelines []string) error
	// State yields a pipeline's open windows and totals, of one group if key is set.
	State(ctx context.Context, pipeline string, key *string, yield func(row []byte) error) error
	// Redrive feeds a pipeline, sink or queue the events that it failed, and says how many.
	Redrive(ctx context.Context, part string) (int64, error)
	Replay(ctx context.Context, request Replay, to ReplayHandler) (status.Counts, error)
}

// Monitor reports how the namespace is doing.
type Monitor interface {
	Status(ctx context.Context) (Status, error)
	Usage(ctx context.Context) (access.Usage, error)
}

// AnyPartition leaves the choice of an event's partition to its topic.
const AnyPartition = -1

// The most that one request may publish.
const (
	MaxPublishEvents = 100_000
	MaxRequestBytes  = 64 << 20
)

// IdempotencyHeader carries PublishOptions.IdempotencyKey.
const IdempotencyHeader = "Idempotency-Key"

// PublishOptions may all be left out.
type PublishOptions struct {
	// IdempotencyKey makes a retry safe: only the first call with it stores its events.
	IdempotencyKey string
	// Together puts the events that have no key in one partition. It does not travel over HTTP.
	Together bool
}

// Topic is a topic and what it holds.
type Topic struct {
	Name       string      `json:"name"`
	Partitions []Partition `json:"partitions"`
	Events     int64       `json:"events"` // counts offsets, so also those that compaction has removed
	Bytes      int64       `json:"bytes"`  // as stored
	MaxSize    int         `json:"max_size"`
	Compact    bool        `json:"compact"`
	// Retention and RetentionSize are 0 where there is no limit.
	Retention     float64 `json:"retention_seconds"`
	RetentionSize int64   `json:"retention_size"`
	// HeldBy lists the parts for which events are kept beyond those limits.
	HeldBy []status.Holder `json:"held_by,omitempty"`
}

// Partition holds the offsets from First up to, but without, Next.
type Partition struct {
	First int64 `json:"first"`
	Next  int64 `json:"next"`
}

// NewTopic is a topic that no file declares. It keeps its events for ever, until a file does.
type NewTopic struct {
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
}

// Receipt says that events are durable.
type Receipt struct {
	Count   int       `json:"count"`
	Arrived time.Time `json:"arrived,omitzero"`
	// Offsets has the first offset written in each partition.
	Offsets Cursor `json:"offsets"`
	// Duplicate means that the events were stored by an earlier call, whose receipt this is.
	Duplicate bool `json:"duplicate,omitempty"`
}

// Status is a namespace at one moment.
type Status struct {
	Namespace string `json:"namespace"`
	// Defined says that a file has been run here, and Running that it runs now.
	Defined bool `json:"defined"`
	Running bool `json:"running"`
	// Trouble says why the store refuses events.
	Trouble string        `json:"trouble,omitempty"`
	Topics  []Topic       `json:"topics"`
	Parts   []status.Part `json:"parts"`
}

// Flush names the pipelines to flush.
type Flush struct {
	Pipelines []string `json:"pipelines"`
}

// Redriven counts the events of a redrive.
type Redriven struct {
	Count int64 `json:"count"`
}

// Replay asks to run a pipeline over its stored history.
type Replay struct {
	Pipeline string `json:"-"`
	// Definition is that of the file's plan. Without it the stored one is used.
	Definition []byte `json:"definition,omitempty"`
	// YAML tries a [Revision] of the pipeline in the stored definition.
	YAML string `json:"yaml,omitempty"`
	// From and Until pick rows by their time.
	From  string `json:"from,omitempty"`
	Until string `json:"until,omitempty"`
	To    string `json:"to,omitempty"`
	Diff  bool   `json:"diff,omitempty"`
	Apply bool   `json:"apply,omitempty"`
	Force bool   `json:"force,omitempty"`
	Flush bool   `json:"flush,omitempty"`
}

// ReplayHandler takes what a replay gives. All fields must be set.
type ReplayHandler struct {
	// Rows is not called when the request has To, Diff or Apply.
	Rows       func([]event.Event) error
	Difference func(Difference) error
	Progress   func(Progress)
	Notice     func(message string)
}

// Progress is how far long work has come.
type Progress struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// Difference is a row that a replay adds, removes or changes.
type Difference struct {
	Key      string          `json:"key,omitempty"`
	Time     time.Time       `json:"time"`
	Live     json.RawMessage `json:"live,omitempty"`
	Replayed json.RawMessage `json:"replayed,omitempty"`
}

// Control is a line of a stream that is not an event. One field is set.
type Control struct {
	Notice     string          `json:"notice,omitempty"`
	Progress   *Progress       `json:"progress,omitempty"`
	Difference *Difference     `json:"difference,omitempty"`
	Row        json.RawMessage `json:"row,omitempty"`
	// Counts ends a replay, and Error any stream that fails.
	Counts *status.Counts `json:"counts,omitempty"`
	Error  *Error         `json:"error,omitempty"`
}
