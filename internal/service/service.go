// Package service does what commands and the HTTP API ask of a namespace, in the process that has its store.
//
// It reaches storage through three contracts, [Topics], [State] and [Membership], which package backend
// meets for the hub and for Kafka. Package node puts the pieces together.
package service

import (
	"context"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// Storage is where a namespace is kept.
type Storage struct {
	Log        log.Log // reads events and declares topics
	Topics     Topics
	State      State
	Membership Membership
	// Place names the data folder or the cluster, for messages.
	Place string
}

// Topics is a namespace's topics as outside clients see them.
type Topics interface {
	// Resolve finds a topic by its name in any letter case, or returns [log.ErrNoTopic].
	Resolve(name string) (log.Topic, error)
	List() ([]log.Topic, error)
	// Size is what a partition takes as stored, or 0 if that is not known.
	Size(topic string, partition int32) int64
	// Positions finds where a read starts in each partition.
	Positions(topic string, start hub.Start) ([]log.Position, error)
	// CheckNew refuses a valid name that this storage cannot give to a new topic.
	CheckNew(name string) error
	DeleteTopic(name string) error
	// PublishWith stores all of events or none, and returns once they are durable.
	PublishWith(topic string, events []event.Event, o hub.PublishOptions) (hub.Published, error)
	// SetKeys gives each topic the function that finds an event's key. Topics that are left out have none.
	SetKeys(keys map[string]KeyFunc)
}

// KeyFunc finds the key of an event that was published without one. A nil result is no key.
type KeyFunc = func(*event.Event) []byte

// State is what a namespace keeps beside its events, such as the definition that was last run.
// Every process of the namespace sees the same. The pipelines' state is the engine's, behind [log.Log].
type State interface {
	// Setting returns nil for a name that has no value.
	Setting(name string) ([]byte, error)
	// SetSetting returns once the value is durable. An empty value deletes the name.
	SetSetting(name string, value []byte) error
}

// Membership is who works on a namespace: the processes that run its file, and the parts that read its topics.
type Membership interface {
	// RunsElsewhere reports whether another process runs the file on this storage.
	RunsElsewhere(ctx context.Context) (bool, error)
	// RemoteParts names the parts that another process has run, and whose state this storage does not have.
	RemoteParts() []string
	// Readership gives the readers that were stored for retention to wait for, if any were.
	Readership() (readers log.Readership, stored bool)
	// ChangeReaders calls change, which gives the engine another plan, and has retention wait for that plan's readers.
	ChangeReaders(next log.Readership, change func() error) error
	// Holders lists the parts for which a topic keeps events beyond its retention.
	Holders(topic string) ([]status.Holder, error)
}

// Engine runs a namespace's parts, alone or together with other processes.
type Engine interface {
	// Load takes the plan of a file, and Adopt the stored plan, for a command that has no file.
	Load(p *plan.Plan, reset []string) error
	Adopt(p *plan.Plan) ([]Misfit, error)
	CheckHistory(ctx context.Context, p *plan.Plan, reset []string) error
	Stored(ctx context.Context) ([]plan.Part, error)
	Remove(ctx context.Context, part plan.Part, deleteTopic func(name string) error) (removed bool, err error)
	Start(only []string) error
	Flush(ctx context.Context, pipelines []string) error
	Status() ([]status.Part, error)
	State(ctx context.Context, pipeline string, key *string, yield func(row []byte) error) error
	Redrive(ctx context.Context, part string) (int64, error)
	Replay(ctx context.Context, p *plan.Plan, r engine.Replay) (status.Counts, error)
	Diff(ctx context.Context, p *plan.Plan, r engine.Replay, yield func(engine.Difference) error) (status.Counts, error)
}

// Misfit is a pipeline of the stored plan whose stored state belongs to another definition.
// That happens when one pipeline is applied from a file in which a second was edited
// too, or when a process is killed between applying a pipeline and storing its plan.
type Misfit struct {
	Pipeline string
	Cause    error
}
