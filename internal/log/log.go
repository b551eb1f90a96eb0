// Package log is the engine's contract with storage, and the record batch.
// It knows events as bytes only.
package log

import (
	"errors"
	"time"

	"github.com/weir/weir/engine/event"
)

// Log is the topics of one namespace, with the checkpoints of those who read them.
//
// A commit is atomic, and is seen by readers only once it is durable. Commits
// take effect in the order of the calls to Commit, and number their events in
// that order. Head moves last: whoever has seen Head return n can read every
// event whose Seq is below n.
type Log interface {
	// Declare creates a topic or updates its settings. It refuses another partition count.
	Declare(TopicConfig) error
	// Topic returns ErrNoTopic when there is none of that name.
	Topic(name string) (Topic, error)
	// Head is the Seq that the next event will get. The first is 1.
	Head() uint64
	// Bounds gives a partition's first offset, and the one after its last.
	Bounds(topic string, partition int32) (first, next int64, err error)
	// Follow starts to read at one position for each partition.
	Follow(from []Position, options ReadOptions) Follower
	// Watch signals after each commit to one of the topics, and never blocks a commit.
	Watch(topics ...string) (changed <-chan struct{}, stop func())

	// Claim makes the caller the only one who can commit as owner.
	Claim(owner string) (Lease, error)
	// Checkpoint is what owner last committed; the zero Checkpoint if nothing.
	Checkpoint(owner string) (Checkpoint, error)
	// Owners lists those that have a checkpoint.
	Owners() ([]string, error)
	// Commit queues c and returns at once, unless too much is queued already.
	// c must not change afterwards.
	Commit(c Commit) Pending

	// Blob returns bytes that the caller owns.
	Blob(BlobID) ([]byte, error)
	// Blobs lists all that are stored.
	Blobs() ([]BlobID, error)
}

// Limited is a [Log] that refuses events when its disk is nearly full.
type Limited interface {
	// Room says why events would be refused for want of it, or is nil.
	Room() error
}

// Follower reads some partitions. [Reader] describes its methods.
type Follower interface {
	Next() (*Chunk, error)
	Horizon() uint64
	Positions() []Position
}

// Errors that tell a caller what to do next.
var (
	// ErrNoTopic means that the topic does not exist.
	ErrNoTopic = errors.New("no such topic")
	// ErrFenced means that nothing was stored, because the lease was claimed
	// again or an earlier commit under it failed. Restore from the checkpoint.
	ErrFenced = errors.New("another owner has taken over")
	// ErrUnknown means that the commit may have been stored. Restore from the checkpoint.
	ErrUnknown = errors.New("the outcome of the commit is unknown")
	// ErrUnreachable means that a [Cluster] did not answer in time. The call may be made again.
	ErrUnreachable = errors.New("the Kafka brokers cannot be reached")
	// ErrCorrupt means that stored bytes are not those that were written.
	ErrCorrupt = errors.New("stored data is damaged")
	// ErrNoPartition means that the topic has no partition of that number.
	ErrNoPartition = errors.New("no such partition")
	// ErrNoBlob means that the blob was never stored, or has been dropped.
	ErrNoBlob = errors.New("no such blob")
)

// InternalPrefix starts the names of topics that Weir keeps for itself.
const InternalPrefix = "__weir."

// TopicConfig is what storage needs to know of a topic.
type TopicConfig struct {
	Name       string
	Partitions int32
	Hash       Hash
	Retention  time.Duration // by arrival; 0 is for ever
	// RetentionIsDefault says that no user chose Retention.
	// It then gives way where the topic [TopicConfig.IsLasting].
	RetentionIsDefault bool
	RetentionSize      int64 // 0 is no limit
	Compact            bool
	// LookedUpBy names topics whose retained events must still find the version
	// of each key that they saw. Compaction keeps those versions.
	LookedUpBy []string
	MaxSize    int // of one event's key, body and headers
	// Kafka holds the configs that a Kafka client has set, as it wrote them. It is never changed in place.
	Kafka map[string]string
}

// IsLasting reports whether the topic has a use, such as being a lookup table, that keeps events for ever by default.
// The default stays so when that use ends, or taking a part out of a file would remove events.
func (c TopicConfig) IsLasting() bool {
	return len(c.LookedUpBy) > 0 || c.RetentionIsDefault && c.Retention == 0
}

// Topic is a topic that exists.
type Topic struct {
	TopicConfig
	ID uint64 // never used again, so that a recreated topic inherits nothing
}

// Position is the next offset to read in a partition. Offsets may have gaps.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Fetch is the result of a Read. With no batches and nothing held, the reader has caught up.
type Fetch struct {
	Batches []*Batch
	// Expired counts the offsets from the position on that retention has removed.
	Expired int64
	// HeldAt is the Seq of the first event of an open transaction that stopped the read, or 0.
	HeldAt uint64
	// End may be set when there are no batches: the offsets from the position up to it are a gap.
	End int64
}

// Lease is the right to commit as an owner. A commit with the zero Lease is
// never fenced, and cannot hold a checkpoint.
type Lease struct {
	Owner string
	Epoch uint64
}

// Checkpoint is where an owner stands.
type Checkpoint struct {
	Positions []Position
	Data      []byte
}

// BlobID names an immutable piece of state.
type BlobID struct {
	Space  string
	Number uint64
}

// Blob is a piece of state, of at most a few megabytes.
type Blob struct {
	ID   BlobID
	Data []byte
}

// Commit is what is stored together. Every field is optional.
type Commit struct {
	Lease  Lease
	Events *Sealed
	// Checkpoint replaces that of the lease's owner. The zero Checkpoint removes it.
	Checkpoint *Checkpoint
	Put        []Blob
	// Drop is garbage once the rest is stored. It may outlive a crash.
	Drop []BlobID
	// HadRoom says that the writer has just asked [Limited.Room].
	// The commit is then taken unless the disk is quite full.
	HadRoom bool
}

// Pending is a commit on its way to the disk.
type Pending interface {
	// Wait returns once the commit is durable or has failed. It may be called again.
	Wait() (Receipt, error)
}

// Receipt says where a commit's events went.
type Receipt struct {
	Seq     uint64 // of the first event
	Arrived event.Time
	Starts  []Position // the first offset in each partition that was written
}
