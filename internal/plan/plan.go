// Package plan holds a checked Weir file, ready to run. Nothing in it changes
// once it is made, and all of it is safe for concurrent use.
package plan

import (
	"crypto/sha256"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/secret"
)

// Never is a duration that does not run out.
const Never = time.Duration(1<<63 - 1)

// Plan is one namespace.
type Plan struct {
	Namespace string
	// Topics has every topic: declared, named in a to, or a part's late or failed topic.
	Topics    map[string]*Topic
	Sources   []*Source
	Pipelines []*Pipeline // each after those that write what it reads
	Sinks     []*Sink
	Queues    []*Queue
	Tests     []Test
	// Removed has the IDs of former parts, of which nothing is to be kept.
	Removed []string
	// Listen is nil when the file serves no clients.
	Listen *Listen
	// BesideHub says that another process runs the file's listeners and queues,
	// and that this one reaches the topics through that hub's Kafka port.
	BesideHub bool
	// Access is empty when anyone who can connect may do anything.
	Access []Policy
	// ThroughputUnits is the namespace's quota, or 0 for no limit.
	ThroughputUnits int
	// Kafka is nil when the topics are kept in the data folder.
	Kafka *Kafka
	// Definition is enough to make the topics, pipelines and queues again with no
	// file and no environment. It holds nothing of connectors or keys, so no secret.
	Definition []byte
	// Fingerprint is the same for two definitions that differ only in layout, comments and place.
	Fingerprint [sha256.Size]byte
}

// Topic is a topic with its expressions.
type Topic struct {
	log.TopicConfig
	// Replicas is how many copies Kafka is to keep, or 0 for as many as of other topics.
	Replicas int16
	// Key is nil when the topic has none. KeyLayout makes the rows for it.
	Key       flow.Expr
	KeyLayout *event.Layout
	// Writers has the IDs of the pipelines whose clocks the topic follows. It is empty
	// when the topic has a clock of its own.
	Writers []string
	Supply  Supply
}

// Source is a source and the topic that it fills.
type Source struct {
	Name, Kind string
	ID         string // see [Part]
	// Definition is the same for two plans if the source is. It may hold secrets.
	Definition string
	To         *Topic
	// SharesTopic says that another source writes to To.
	SharesTopic bool
	Secrets     secret.Scrubber
	// Input and Layout read the topic's time from the events of a [flow.Merger]. They are nil for any other source.
	Input  *Input
	Layout *event.Layout
	flow.Source
}

// Sink is a sink and the topic that it drains.
type Sink struct {
	Name, Kind string
	ID         string // see [Part]
	// Definition is the same for two plans if the sink is. It may hold secrets.
	Definition  string
	From        *Topic
	Failed      *Topic
	StartLatest bool
	Namespace   string
	Secrets     secret.Scrubber
	flow.Sink
}

// Pipeline is a chain of steps between topics.
type Pipeline struct {
	Name string
	ID   string // see [Part]
	From []string
	// Inputs has each topic of From and of the steps' sides, once.
	Inputs       []*Input
	Steps        []Step // only those with an Open
	To           []Output
	Late, Failed *Topic
	StartLatest  bool
	// MutesClock keeps from the output's readers a clock that none needs, and that has
	// not waited for its sources. It would make rows late for a reader that is added later.
	MutesClock bool
	// Layout serves every expression of the pipeline, its inputs' times included.
	Layout *event.Layout
}

// Input is a topic as one pipeline reads it, with the pipeline's own time and lateness applied.
type Input struct {
	Topic *Topic
	// Time is nil for the record's timestamp. Times reads its result.
	Time  flow.Expr
	Times *event.TimeParser
	// TimeText describes Time and Times, to tell whether they have changed.
	TimeText       string
	Lateness, Idle time.Duration
	// Writers is Topic.Writers, or empty if the pipeline sets its own time or lateness.
	Writers []string
	// StatedLateness says that Lateness is the file's, and not the default.
	StatedLateness bool
	// AwaitsEnd makes the clock wait for the topic's finite sources to end.
	// AwaitsBacklog makes it wait for the slowest input of its merging sources.
	AwaitsEnd, AwaitsBacklog bool
	// NeverLate says that the clock can make no event late, in this pipeline or further down.
	NeverLate bool
}

// Step is a stage and its place in the file.
type Step struct {
	flow.Stage
	Number int // from 1, counting every entry of steps
}

// Output is one entry of a pipeline's to.
type Output struct {
	Topic *Topic
	When  flow.Expr // nil accepts every row
}

// Test is one entry of tests.
type Test struct {
	Name  string
	Steps []TestStep
}

// TestStep publishes, then waits, then compares. The last step flushes before it compares.
type TestStep struct {
	Place  string // file:line
	Given  []TestEvents
	Wait   time.Duration
	Expect []TestEvents
}

// TestEvents is what a test gives to one topic, or expects of it.
type TestEvents struct {
	Topic  string
	Events []event.Event
	// Keyed says that some event is written with a $key, if only with null.
	Keyed bool
}
