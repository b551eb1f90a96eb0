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

// maxRejected is far above the events that are rejected in the 100 ms until a position is stored.
const maxRejected = 2 * maxGathered

// transactor makes a sink exactly once.
//
// Each transaction holds, beside its records, the next offset of every lane, as
// the metadata of a consumer group's offset. After a crash the cluster may be
// ahead of the position that Weir stored, and the events in between are passed
// over. Some of those may have been rejected, and a rejection is only stored
// with the position. So they are noted in the cursor before a transaction moves
// past them, and rejected again when they come again.
type transactor struct {
	client *kgo.Client
	outlet flow.Outlet
	id     string // of both the transactions and the group
	topic  string
	next   []int64 // by lane, as the cluster has it

	pending  map[flow.Position]bool // noted before this start, and yet to come again
	resumed  map[int32]bool         // the lanes that have had an event since
	rejected []flow.Position        // since this start
	unsaved  bool
}

func newTransactor(outlet flow.Outlet, topic string) *transactor {
	identity := outlet.Identity()
	return &transactor{
		outlet: outlet, id: "weir-" + identity.ID, topic: topic, next: make([]int64, identity.Partitions+1),
		pending: map[flow.Position]bool{}, resumed: map[int32]bool{},
	}
}

func (t *transactor) options(timeout time.Duration) []kgo.Opt {
	// The client has no call to commit offsets outside a group. Up to this version the
	// request means the same to every cluster, and the client keeps to the flow that goes with it.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
	return []kgo.Opt{kgo.TransactionalID(t.id), kgo.TransactionTimeout(timeout), kgo.MaxVersions(versions)}
}

// open fences off any earlier writer, and then reads how far that one came.
func (t *transactor) open(ctx context.Context, client *kgo.Client) error {
	t.client = client
	if _, _, err := client.ProducerID(ctx); err != nil {
		return fmt.Errorf("exactly_once needs transactions, with the id %q: %w", t.id, err)
	}
	offsets, err := kadm.NewClient(client).FetchOffsets(kadm.RequireStable(ctx), t.id)
	err = errors.Join(err, offsets.Error())
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("reading the position from the group %q: %w", t.id, err)
	}
	if stored, ok := offsets.Lookup(t.topic, 0); ok && stored.Metadata != "" {
		var next []int64
		if err := json.Unmarshal([]byte(stored.Metadata), &next); err != nil {
			return fmt.Errorf("the position in the group %q: %w", t.id, err)
		}
		copy(t.next, next)
	}
	var pending []flow.Position
	if cursor := t.outlet.Cursor(); len(cursor) > 0 {
		if err := json.Unmarshal(cursor, &pending); err != nil {
			return fmt.Errorf("the stored rejections: %w", err)
		}
	}
	for _, at := range pending {
		t.pending[at] = true
	}
	return nil
}

// alreadySettled reports whether o was written or rejected before this start.
// If its rejection was not stored then, it is rejected again.
func (t *transactor) alreadySettled(o outgoing) bool {
	pending := t.pending[o.at]
	delete(t.pending, o.at)
	if !t.resumed[o.at.Lane] { // notes from before the stored position will not come again
		t.resumed[o.at.Lane] = true
		maps.DeleteFunc(t.pending, func(at flow.Position, _ bool) bool {
			return at.Lane == o.at.Lane && at.Offset < o.at.Offset
		})
	}
	if o.at.Offset >= t.next[o.at.Lane] {
		return false
	}
	if pending {
		t.outlet.Reject(o.event, errors.New("it was too large or the cluster refused it, just before a restart"))
		t.noteRejection(o.at)
	}
	return true
}

func (t *transactor) noteRejection(at flow.Position) {
	t.rejected = append(t.rejected[max(0, len(t.rejected)-maxRejected):], at)
	t.unsaved = true
}

// cursor gives the rejections that are still pending. The others become durable with the position beside it.
func (t *transactor) cursor() ([]byte, error) {
	if len(t.pending) == 0 {
		return nil, nil
	}
	return json.Marshal(slices.Collect(maps.Keys(t.pending)))
}

// transact has the cluster take all of batch, or none of it.
func (t *transactor) transact(ctx context.Context, batch []outgoing, produce func(context.Context, []outgoing) error) error {
	if err := t.client.BeginTransaction(); err != nil {
		return err
	}
	if err := produce(ctx, batch); errors.Is(err, errRefused) {
		if err := t.client.EndTransaction(ctx, kgo.TryAbort); err != nil {
			return fmt.Errorf("aborting a transaction: %w", err)
		}
		return errRefused
	} else if err != nil {
		return err
	}
	if err := t.saveRejections(); err != nil {
		return err
	}
	for _, o := range batch {
		t.next[o.at.Lane] = o.at.Offset + 1
	}
	if err := t.addPosition(ctx); err != nil {
		return fmt.Errorf("storing the position in the group %q: %w", t.id, err)
	}
	if err := t.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("committing a transaction: %w", err)
	}
	return nil
}

func (t *transactor) saveRejections() error {
	if !t.unsaved {
		return nil
	}
	t.unsaved = false
	cursor, err := json.Marshal(append(slices.Collect(maps.Keys(t.pending)), t.rejected...))
	if err != nil {
		return err
	}
	return t.outlet.Save(cursor)
}

func (t *transactor) addPosition(ctx context.Context) error {
	next, err := json.Marshal(t.next)
	if err != nil {
		return err
	}
	producer, epoch, err := t.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID = t.id
	add.Group = t.id
	add.ProducerID = producer
	add.ProducerEpoch = epoch
	added, err := add.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return err
	}

	partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	partition.Metadata = new(string(next))
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID = t.id
	commit.Group = t.id
	commit.ProducerID = producer
	commit.ProducerEpoch = epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{
		Topic: t.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{partition},
	}}
	committed, err := commit.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	if len(committed.Topics) != 1 || len(committed.Topics[0].Partitions) != 1 {
		return errors.New("the cluster's answer does not mention it")
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}
