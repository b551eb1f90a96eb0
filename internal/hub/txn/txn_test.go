package txn_test

import (
	"testing"

	"github.com/weir/weir/internal/hub/group"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/txn"
	"github.com/weir/weir/internal/log"
)

// produce sends one event to the topic "a" outside any transaction, and gives its offset.
func produce(r *Rig, by log.Producer, sequence int32, text string) (int64, error) {
	draft := log.NewDraft("")
	draft.Topic("a").Add(0, &Parse(text)[0])
	batch := log.Produced{Events: draft.Seal(), Producer: by, Sequence: sequence}
	receipt, err := r.Transactions.Produce([]log.Produced{batch})[0].Wait()
	if err != nil {
		return 0, err
	}
	return receipt.Starts[0].Offset, nil
}

func TestARetriedBatchIsStoredOnceAlsoAfterARestart(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	producer := Must(r.NewProducer())
	Must(produce(r, producer, 0, "first"))
	Must(produce(r, producer, 1, "second"))
	r.Restart()
	r.Equal(Must(produce(r, producer, 1, "second")), int64(1))
	r.Is(ErrorOf(produce(r, producer, 3, "fourth")), txn.ErrSequence)
	r.Holds("a", "first second")
}

func TestReadersWaitForAnOpenTransactionAndSkipAnAbortedOne(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	aborted := r.Transact("one", "aborted")
	committed := r.Transact("two", "committed")
	r.Send("a", "plain")
	r.Restart()
	r.Holds("a", "")
	r.Equal(r.Holding([]log.Position{At(0, 0)}).ID, "one")

	r.OK(r.Transactions.End(aborted, false))
	r.Equal(r.Holding([]log.Position{At(0, 1)}).ID, "two")
	r.OK(r.Transactions.End(committed, true))
	r.Holds("a", "committed plain")
}

func TestANewEpochAbortsAndFencesTheOld(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	old := r.Transact("t", "old")
	r.OK(r.Transactions.End(r.Transact("t", "new"), true))
	r.Is(r.Transactions.End(old, true), log.ErrFenced)
	r.Holds("a", "new")
}

func TestOffsetsArePendingUntilTheirTransactionEndsAndMoveOnlyIfItCommits(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	alone := group.KafkaMember{Group: "g", Generation: -1}
	offsets := []group.KafkaOffset{{Position: At(0, 1)}}
	for _, step := range []struct {
		commit bool
		want   []group.KafkaOffset
	}{{false, nil}, {true, offsets}} {
		who := r.Transact("t", "x")
		r.OK(r.Transactions.CommitOffsets(who, alone, offsets))
		r.Restart()
		pending := r.Groups.KafkaOffsets("g")[0]
		r.Equal([]any{pending.Pending, pending.Offset}, []any{true, int64(-1)})

		r.OK(r.Transactions.End(who, step.commit))
		r.Equal(r.Groups.KafkaOffsets("g"), step.want)
		r.Restart()
		r.Equal(r.Groups.KafkaOffsets("g"), step.want)
	}
}
