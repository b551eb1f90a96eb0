package stream

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

// DescribeBacklog fills in what a part at these positions has yet to read, and what keeps it from that.
func DescribeBacklog(part *status.Part, l log.Log, positions []log.Position) {
	part.Lag = Lag(l, positions)
	if part.Lag == 0 {
		return
	}
	part.Transaction = holding(l, positions)
	hold := part.Hold
	if hold == nil {
		return
	}
	slowest := slices.DeleteFunc(slices.Clone(positions), func(at log.Position) bool {
		return at.Topic != hold.Topic || at.Partition != hold.Partition
	})
	switch unread := Lag(l, slowest); {
	case unread == 0: // the clock's own advice stands
	case part.Transaction != nil:
		hold.Advice = "its newer events wait for a Kafka transaction to end"
	default:
		hold.Advice = fmt.Sprintf("the pipeline has a lag of %d there, and the clock moves on as it reads", unread)
	}
}

func holding(l log.Log, positions []log.Position) *status.Transaction {
	transactional, ok := l.(log.Transactional)
	if !ok {
		return nil
	}
	tx := transactional.Holding(positions)
	if tx == nil {
		return nil
	}
	return &status.Transaction{
		ID: tx.ID, Producer: tx.Producer, Topic: tx.Topic, Partition: tx.Partition, Offset: tx.Offset, Since: tx.Since.UTC(),
	}
}
