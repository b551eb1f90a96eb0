package flow

import (
	"context"

	"github.com/weir/weir/engine/event"
)

// Loader is a [Source] that keeps a table in its topic: it loads the rows, and
// then follows their changes. Pipelines that look the topic up start once it is
// loaded, and the topic keeps its events for ever unless it has a retention.
type Loader interface {
	// Loaded reports whether the topic has had all the rows, given the stored
	// cursor, which may be nil. It may be called in any process, at any time.
	Loaded(cursor []byte) bool
}

// Recaller is a [Feed] that can read its topic back, for a source that has to
// find out which of its rows are gone. The feed of a running Weir is one.
type Recaller interface {
	// Recall waits until all that was committed is durable, and yields the topic's
	// events, each key's in their order. It reports whether retention has removed any.
	Recall(ctx context.Context, yield func(event.Event) error) (expired bool, err error)
	// SharesTopic reports whether another source of the file writes to the topic.
	SharesTopic() bool
}
