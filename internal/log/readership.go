package log

import "slices"

// Readership is who of a Weir file reads which topics. Retention waits for them.
type Readership struct {
	Subscriptions []Subscription `json:"subscriptions,omitempty"`
	Streams       []Stream       `json:"streams,omitempty"`
}

// Subscription is one topic that a pipeline, sink or queue reads.
type Subscription struct {
	Role  string `json:"role"` // pipeline, sink or queue
	Part  string `json:"part"`
	ID    string `json:"id"` // under which the part is stored
	Topic string `json:"topic"`
	// Latest says that the part starts at the topic's end, and so needs nothing until it has a position.
	Latest bool `json:"latest,omitempty"`
	// Group is set for a part that is left to another process: the consumer group in which that tells its positions.
	Group string `json:"group,omitempty"`
}

// Owner is the name of a pipeline's or sink's checkpoint.
func (s Subscription) Owner() string { return s.Role + "/" + s.ID }

// Stream is the way that a source's events take.
type Stream struct {
	// Topics has the source's own first, and then those that pipelines fill from it.
	Topics []string `json:"topics"`
	// Ahead says that pipelines wait for this source, as it fills a lookup table. It must not wait for them.
	Ahead bool `json:"ahead,omitempty"`
}

// Sourced reports whether a source fills the topic, directly or through pipelines.
func (r Readership) Sourced(topic string) bool {
	return slices.ContainsFunc(r.Streams, func(s Stream) bool { return slices.Contains(s.Topics, topic) })
}

// With gives the readers of both.
func (r Readership) With(other Readership) Readership {
	both := Readership{slices.Clone(r.Subscriptions), slices.Clone(r.Streams)}
	for _, s := range other.Subscriptions {
		if !slices.Contains(both.Subscriptions, s) {
			both.Subscriptions = append(both.Subscriptions, s)
		}
	}
	for _, s := range other.Streams {
		isSame := func(known Stream) bool { return known.Ahead == s.Ahead && slices.Equal(known.Topics, s.Topics) }
		if !slices.ContainsFunc(both.Streams, isSame) {
			both.Streams = append(both.Streams, s)
		}
	}
	return both
}

// Paced is a [Log] that keeps a topic within its RetentionSize by having sources wait.
type Paced interface {
	// Backlog says for which reader a source of the topic must wait, or is nil.
	Backlog(topic string) error
}
