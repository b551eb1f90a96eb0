package flow

import (
	"context"

	"github.com/weir/weir/engine/event"
)

// A source implements the interfaces here only if they apply to it. The last ones are offered by its feed.

// FieldMatcher is a [Source] that names its events' fields itself, as from a
// header, and can spell them the way the Weir file does.
type FieldMatcher interface {
	// WithFields gives the source to run, given the fields that the file expects its events to have.
	WithFields(names []string) Source
}

// Piped is a finite [Source] that may pass events on as they happen, as a pipe does.
// Clocks wait for a finite source to end, but not for a piped one that turns out to be live.
type Piped interface {
	// Piped reports whether the source, with its settings, reads such an input.
	Piped() bool
}

// Merger is a [Source] that reads several inputs, each in an order of its own,
// such as the partitions of a Kafka topic. It reports on them to its feed's [Inputs],
// and clocks then wait for the slowest one that has a backlog.
type Merger interface {
	// Merges reports whether the source, with its settings, has several inputs.
	Merges() bool
}

// Loader is a [Source] that keeps a table in its topic: it loads the rows, and
// then follows their changes. Pipelines that look the topic up start once it is
// loaded, and the topic keeps its events for ever unless it has a retention.
type Loader interface {
	// Loaded reports whether the topic has had all the rows, given the stored
	// cursor, which may be nil. It may be called in any process, at any time.
	Loaded(cursor []byte) bool
}

// Inputs takes a [Merger]'s reports on its inputs, which are stored with the next Commit. See [InputsOf].
type Inputs interface {
	// Behind says whether an input has events that have not been added yet.
	// Report every input that is behind before adding the events of any.
	Behind(input string, behind bool)
	// From names the input of the events that are added from now on.
	From(input string)
}

// InputsOf gives the Inputs of a feed. For a feed that keeps no clocks, they do nothing.
func InputsOf(feed Feed) Inputs {
	if inputs, ok := feed.(Inputs); ok {
		return inputs
	}
	return ignoredInputs{}
}

type ignoredInputs struct{}

func (ignoredInputs) Behind(string, bool) {}
func (ignoredInputs) From(string)         {}

// Recaller is a [Feed] that can read its topic back, for a source that has to
// find out which of its rows are gone. The feed of a running Weir is one.
type Recaller interface {
	// Recall waits until all that was committed is durable, and yields the topic's
	// events, each key's in their order. It reports whether retention has removed any.
	Recall(ctx context.Context, yield func(event.Event) error) (expired bool, err error)
	// SharesTopic reports whether another source of the file writes to the topic.
	SharesTopic() bool
}

// Local is a [Source] whose input only its own process has, as with standard input.
// A file that runs on Kafka cannot have one, since a source may move between processes there.
type Local interface {
	Local()
}
