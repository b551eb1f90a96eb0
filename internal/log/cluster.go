package log

import (
	"context"

	"github.com/weir/weir/engine/event"
)

// Cluster is a Log that several processes share, and that orders events within
// each partition only. It differs from other Logs in these ways.
//
// Seq means nothing beyond one reader. Head is a ticket, new at each call, and
// a reader's Horizon reaches it once the reader has had all that was committed
// before the call.
//
// Checkpoints are read from a copy that follows the cluster. It holds all that
// was committed before the last Claim, Post or Sync, and this process's own
// commits once they are done. Checkpoint costs no request.
//
// Its own blobs are scratch space, which stays in this process. State that
// must outlive the process goes through ClaimState.
type Cluster interface {
	Log

	// DeclareAll is Declare for several topics, in few requests.
	DeclareAll(topics ...TopicConfig) error
	DeleteTopic(name string) error
	// Trim gives up the events before a position.
	Trim(ctx context.Context, before Position) error

	// Extents asks the brokers where each partition of each topic stands now.
	// It asks for every Written only once it has every Stable.
	Extents(ctx context.Context, topics ...string) (map[string][]Extent, error)
	// Fetch reads committed events from a position on, up to about maxBytes. It
	// does not wait for any to come. Their Seqs are 0. They are written over spent, if that has room.
	Fetch(ctx context.Context, from Position, maxBytes int, spent []event.Event) (Fetched, error)

	// Sync brings the copy of checkpoints and notes up to date.
	Sync(ctx context.Context) error
	// Post stores a note that anyone may replace, or removes it if data is nil.
	// Stamps grow, across all names, and are above 0. Every process sees notes in that order.
	Post(ctx context.Context, name string, data []byte) (stamp int64, err error)
	// Posted gives the last note of that name, or nil and 0.
	Posted(name string) (data []byte, stamp int64)
	// Changes signals after a checkpoint or note has changed whose name has one of the prefixes.
	Changes(prefixes ...string) (changed <-chan struct{}, stop func())

	// ClaimState is Claim for an owner that keeps blobs. They are written to one
	// partition of a compacted topic, in the owner's commits, and cached in this
	// process. The Log that it gives is the cluster with those blobs in place of
	// the scratch space; all its commits are under the lease, whatever they say.
	ClaimState(ctx context.Context, owner, changelog string, partition int32) (Log, Lease, error)
	// KeepCaches drops the cached blobs of all changelogs but these. None may be claimed.
	KeepCaches(changelogs ...string) error
	// Release lets go of what a claim holds in this process.
	Release(Lease)

	// Join offers this process for the partitions of some topics, each of which
	// stands for a job. The cluster divides them among those who offer.
	Join(topics []string, duties RebalanceListener) (Membership, error)
	// Offered lists the topics for which some process has joined.
	Offered(ctx context.Context) ([]string, error)
}

// ClockHeader is the last header of a row that was written from before its
// pipeline's clock, and has that clock. Only Fetch shows it.
const ClockHeader = "weir-clock"

// TakeClock removes e's ClockHeader and gives its value, or nil.
func TakeClock(e *event.Event) []byte {
	last := len(e.Headers) - 1
	if last < 0 || e.Headers[last].Name != ClockHeader {
		return nil
	}
	clock := e.Headers[last].Value
	e.Headers = e.Headers[:last:last]
	if last == 0 {
		e.Headers = nil
	}
	return clock
}

// Extent is where a partition stands.
type Extent struct {
	First int64
	// Stable is the offset below which no transaction is open. Written is past those too.
	Stable, Written int64
}

// Fetched is the result of a Fetch.
type Fetched struct {
	Events []event.Event
	// Writers has the writer of each event's draft, or is nil if none has one.
	Writers []string
	// Next is where to go on. Offsets that hold no event are passed over.
	Next int64
	// Expired counts the offsets from the position on that retention has removed.
	Expired int64
}

// RebalanceListener is told which partitions are this process's. Calls come one at a time.
type RebalanceListener interface {
	Take(topic string, partitions []int32)
	// Drop returns when the jobs have stopped. Unless the process has been
	// expelled, no other is given them before that.
	Drop(topic string, partitions []int32)
}

// Membership is a process's place among those that share the jobs.
type Membership interface {
	// Confirm asks the cluster, and fails if the process has been expelled, as after a freeze.
	Confirm(ctx context.Context) error
	// Leave drops all partitions, and hands them on at once.
	Leave()
}
