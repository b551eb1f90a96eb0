package kafkalog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/log"
)

// abortTimeout bounds an abort, which only saves time: the next claim or Kafka's timeout would abort too.
const abortTimeout = time.Second

// producer is one epoch of a transactional id. It is closed after any error.
//
// Left to itself the client would take a new epoch and go on, and so undo the
// fencing, or commit the half of a transaction that came after an abort. No
// commit is therefore sent unless the epoch is the one that the last commit left.
type producer struct {
	client *kgo.Client
	epoch  epoch
}

type epoch struct {
	producer int64
	number   int16
}

// newProducer fences whoever had the id, and has their open transaction aborted.
func (l *Log) newProducer(ctx context.Context, id string) (p *producer, err error) {
	err = l.retry(ctx, func(ctx context.Context) error {
		client, err := l.newClient(kgo.TransactionalID(id), kgo.TransactionTimeout(l.options.Session),
			kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32), kgo.ConcurrentTransactionsBackoff(minBackoff/2))
		if err != nil {
			return permanent{err}
		}
		p = &producer{client: client}
		if p.epoch, err = p.current(ctx); err != nil {
			client.Close()
			return fmt.Errorf("the transactional id %q: %w", id, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *producer) current(ctx context.Context) (e epoch, err error) {
	e.producer, e.number, err = p.client.ProducerID(ctx)
	return e, err
}

func (p *producer) checkEpoch(ctx context.Context) error {
	now, err := p.current(ctx)
	if err == nil && now != p.epoch {
		return kerr.InvalidProducerEpoch
	}
	return err
}

// transact stores all the records or none, and sets their offsets.
// Unless its error is ErrUnknown, none was stored.
func (p *producer) transact(ctx context.Context, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	if err := p.produce(ctx, records); err != nil {
		ctx, cancel := context.WithTimeout(ctx, abortTimeout)
		defer cancel()
		if p.client.AbortBufferedRecords(ctx) == nil && p.checkEpoch(ctx) == nil {
			_ = p.client.EndTransaction(ctx, kgo.TryAbort)
		}
		return timeoutAsUnreachable(err)
	}
	// Even a refusal may be the answer to a second try, after the first was stored.
	if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("%w: %w", log.ErrUnknown, timeoutAsUnreachable(err))
	}
	// Kafka 4 gives each transaction its own epoch. If this fails, the next transaction's check fails too.
	p.epoch, _ = p.current(context.WithoutCancel(ctx))
	return nil
}

func (p *producer) produce(ctx context.Context, records []*kgo.Record) error {
	if err := p.checkEpoch(ctx); err != nil {
		return err
	}
	if err := p.client.BeginTransaction(); err != nil {
		return err
	}
	var failure atomic.Pointer[error]
	done := func(r *kgo.Record, err error) {
		if err != nil && failure.Load() == nil {
			failure.Store(new(fmt.Errorf("topic %q: %w", r.Topic, err)))
		}
	}
	for _, r := range records {
		p.client.Produce(context.Background(), r, done)
	}
	if err := p.client.Flush(ctx); err != nil {
		return err
	}
	if err := failure.Load(); err != nil {
		return *err
	}
	return p.checkEpoch(ctx)
}

func timeoutAsUnreachable(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: no answer in %v", log.ErrUnreachable, retryTimeout)
	}
	return err
}

// isPermanentRefusal reports whether the brokers would refuse the same commit under a new claim too.
func isPermanentRefusal(err error) bool {
	refusal, _ := errors.AsType[*kerr.Error](err)
	return slices.Contains([]*kerr.Error{
		kerr.TopicAuthorizationFailed, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord,
	}, refusal)
}

func isFencing(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch)
}
