package api

import (
	"context"
	"time"
)

// Groups is a namespace's consumer groups. A member reads one topic; it learns
// its partitions here, and reads them with [Reader.Consume].
type Groups interface {
	// Groups lists the consumer groups, pipelines and sinks.
	Groups(ctx context.Context) ([]Group, error)
	// Group describes a group's place in one topic.
	Group(ctx context.Context, in Subscription) (Group, error)
	Join(ctx context.Context, in Subscription, request Join) (Assignment, error)
	// Heartbeat gives all that the member owns from now on, so checkpoint first.
	// It and Checkpoint are [Fenced] for a member that has to join again.
	Heartbeat(ctx context.Context, in Subscription, member string) (Assignment, error)
	Checkpoint(ctx context.Context, in Subscription, checkpoint Checkpoint) error
	Leave(ctx context.Context, in Subscription, member string) error
	// ResetGroup and DeleteGroup refuse a group that has members.
	ResetGroup(ctx context.Context, in Subscription, to Reset) error
	DeleteGroup(ctx context.Context, name string) error
}

// Subscription is a group as a reader of one topic.
type Subscription struct{ Topic, Group string }

// Group is a consumer group, a pipeline or a sink, at one moment.
type Group struct {
	Name       string           `json:"name"`
	Kind       string           `json:"kind"`
	Lag        int64            `json:"lag"`
	Members    []Member         `json:"members"`
	Partitions []GroupPartition `json:"partitions"`
}

// Member is a member of a consumer group.
type Member struct {
	ID      string    `json:"id"`
	Client  string    `json:"client"`
	Expires time.Time `json:"expires"`
}

// GroupPartition is where a group stands in one partition.
type GroupPartition struct {
	Topic      string `json:"topic"`
	Partition  int32  `json:"partition"`
	Checkpoint int64  `json:"checkpoint"`
	Next       int64  `json:"next"`
	Lag        int64  `json:"lag"`
	Expired    int64  `json:"expired"` // removed by retention before they were read
	Owner      string `json:"owner,omitempty"`
}

// Join is what a new member says of itself.
type Join struct {
	Client string `json:"client,omitempty"`
	// Session is how long it may go without a heartbeat.
	Session Duration `json:"session,omitempty"`
	// From is where a group with no checkpoint starts: Earliest, Latest, an offset or a time.
	From string `json:"from,omitempty"`
}

// Assignment is what a member owns.
type Assignment struct {
	Member     string   `json:"member"`
	Generation uint64   `json:"generation"`
	Session    Duration `json:"session"`
	// Offsets has the group's checkpoint in each partition that the member owns.
	Offsets Cursor `json:"offsets"`
	// Awaited counts the partitions that are meant for it, and that another has yet to give up.
	Awaited int `json:"awaited"`
}

// Checkpoint stores the next offset to read. A reader who works alone leaves out Member and Generation.
type Checkpoint struct {
	Member     string `json:"member,omitempty"`
	Generation uint64 `json:"generation,omitempty"`
	Offsets    Cursor `json:"offsets"`
}

// Reset moves a group's checkpoints, in all partitions unless some are named.
type Reset struct {
	To         string  `json:"to"` // as Join.From
	Partitions []int32 `json:"partitions,omitempty"`
}
