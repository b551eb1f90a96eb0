package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/engine/flow"
)

// maxNoted is far above the events that are rejected in the 100 ms until a position is stored.
const maxNoted = 2 * maxGathered

// ledger makes a sink exactly once.
//
// Each transaction holds, beside its records, the next offset of every lane, as
// the metadata of a consumer group's offset. After a crash the cluster may be
// ahead of the position that Weir stored, and the events in between are passed
// over. Some of those may have been rejected, and a rejection is only stored
// with the position. So they are noted in the cursor before a transaction moves
// past them, and rejected again when they come again.
type ledger struct {
	client *kgo.Client
	outlet flow.Outlet
	id     string // of both the transactions and the group
	topic  string
	next   []int64 // by lane, as the cluster has it

	owed    map[flow.Position]bool // noted before this start, and yet to come again
	resumed map[int32]bool         // the lanes that have had an event since
	noted   []flow.Position        // since this start
	unsaved bool
}

func newLedger(outlet flow.Outlet, topic string) *ledger {
	who := outlet.Identity()
	return &ledger{
		outlet: outlet, id: "weir-" + who.ID, topic: topic, next: make([]int64, who.Partitions+1),
		owed: map[flow.Position]bool{}, resumed: map[int32]bool{},
	}
}

func (l *ledger) options(timeout time.Duration) []kgo.Opt {
	// The client has no call to commit offsets outside a group. Up to this version the
	// request means the same to every cluster, and the client keeps to the flow that goes with it.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
	return []kgo.Opt{kgo.TransactionalID(l.id), kgo.TransactionTimeout(timeout), kgo.MaxVersions(versions)}
}

// open fences off any earlier writer, and then reads how far that one came.
func (l *ledger) open(ctx context.Context, client *kgo.Client) error {
	l.client = client
	if _, _, err := client.ProducerID(ctx); err != nil {
		return fmt.Errorf("exactly_once needs transactions, with the id %q: %w", l.id, err)
	}
	offsets, err := kadm.NewClient(client).FetchOffsets(kadm.RequireStable(ctx), l.id)
	err = errors.Join(err, offsets.Error())
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("reading the position from the group %q: %w", l.id, err)
	}
	if stored, ok := offsets.Lookup(l.topic, 0); ok && stored.Metadata != "" {
		var next []int64
		if err := json.Unmarshal([]byte(stored.Metadata), &next); err != nil {
			return fmt.Errorf("the position in the group %q: %w", l.id, err)
		}
		copy(l.next, next)
	}
	var owed []flow.Position
	if cursor := l.outlet.Cursor(); len(cursor) > 0 {
		if err := json.Unmarshal(cursor, &owed); err != nil {
			return fmt.Errorf("the stored rejections: %w", err)
		}
	}
	for _, at := range owed {
		l.owed[at] = true
	}
	return nil
}

// settled reports whether o was dealt with before this start.
func (l *ledger) settled(o outgoing) bool {
	owed := l.owed[o.at]
	delete(l.owed, o.at)
	if !l.resumed[o.at.Lane] { // notes from before the stored position will not come again
		l.resumed[o.at.Lane] = true
		maps.DeleteFunc(l.owed, func(at flow.Position, _ bool) bool { return at.Lane == o.at.Lane && at.Offset < o.at.Offset })
	}
	if o.at.Offset >= l.next[o.at.Lane] {
		return false
	}
	if owed {
		l.outlet.Reject(o.Event, errors.New("it was too large or the cluster refused it, just before a restart"))
		l.note(o.at)
	}
	return true
}

func (l *ledger) note(at flow.Position) {
	l.noted = append(l.noted[max(0, len(l.noted)-maxNoted):], at)
	l.unsaved = true
}

// cursor goes with a position, which makes the rejections so far durable.
func (l *ledger) cursor() ([]byte, error) {
	if len(l.owed) == 0 {
		return nil, nil
	}
	return json.Marshal(slices.Collect(maps.Keys(l.owed)))
}

// transact has the cluster take all of batch, or none of it.
func (l *ledger) transact(ctx context.Context, batch []outgoing, produce func(context.Context, []outgoing) error) error {
	if err := l.client.BeginTransaction(); err != nil {
		return err
	}
	if err := produce(ctx, batch); errors.Is(err, errRefused) {
		if err := l.client.EndTransaction(ctx, kgo.TryAbort); err != nil {
			return fmt.Errorf("aborting a transaction: %w", err)
		}
		return errRefused
	} else if err != nil {
		return err
	}
	if err := l.saveNotes(); err != nil {
		return err
	}
	for _, o := range batch {
		l.next[o.at.Lane] = o.at.Offset + 1
	}
	if err := l.addPosition(ctx); err != nil {
		return fmt.Errorf("storing the position in the group %q: %w", l.id, err)
	}
	if err := l.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("committing a transaction: %w", err)
	}
	return nil
}

func (l *ledger) saveNotes() error {
	if !l.unsaved {
		return nil
	}
	l.unsaved = false
	cursor, err := json.Marshal(append(slices.Collect(maps.Keys(l.owed)), l.noted...))
	if err != nil {
		return err
	}
	return l.outlet.Save(cursor)
}

func (l *ledger) addPosition(ctx context.Context) error {
	next, err := json.Marshal(l.next)
	if err != nil {
		return err
	}
	producer, epoch, err := l.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID = l.id
	add.Group = l.id
	add.ProducerID = producer
	add.ProducerEpoch = epoch
	added, err := add.RequestWith(ctx, l.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return err
	}

	partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	partition.Metadata = new(string(next))
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID = l.id
	commit.Group = l.id
	commit.ProducerID = producer
	commit.ProducerEpoch = epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: l.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{partition}}}
	committed, err := commit.RequestWith(ctx, l.client)
	if err != nil {
		return err
	}
	if len(committed.Topics) != 1 || len(committed.Topics[0].Partitions) != 1 {
		return errors.New("the cluster's answer does not mention it")
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}
