// Package kafkalog is a log.Cluster on Apache Kafka, or on a hub's Kafka door.
//
// A commit is a Kafka transaction, and a lease is the epoch of a transactional
// id. Checkpoints and notes are records in the metadata topic, which is compacted.
package kafkalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/wake"
)

// DefaultSession is Options.Session when that is 0.
const DefaultSession = 10 * time.Second

const (
	// retryTimeout is how long a call goes on trying when the brokers do not answer.
	retryTimeout = 15 * time.Second
	minBackoff   = 10 * time.Millisecond
	maxBackoff   = 500 * time.Millisecond
)

var errClosed = errors.New("the connection to Kafka has been closed")

// Options says which cluster to use, and how.
type Options struct {
	Client    []kgo.Opt // where the brokers are, and how to log in
	Namespace string
	Prefix    string // starts the name of every topic, group and transactional id
	// Replicas is asked when a topic is created. Nil or 0 means 3, or as many as there are brokers.
	Replicas func(topic string) int16
	// Session is how long a silent process keeps its jobs and its open transactions.
	Session time.Duration
	// Cache holds this process's blobs. It must stay open until Close has returned.
	Cache  log.Log
	Logger *slog.Logger
}

// Log is one process's connection to a namespace.
type Log struct {
	options     Options
	names       names
	client      *kgo.Client // for all but transactions, groups and requests that wait
	metadata    *metadata
	poller      poller
	scratch     blobCache
	tickets     atomic.Uint64
	unreachable atomic.Pointer[error]

	running context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup

	topicsMu sync.Mutex
	topics   map[string]*topic

	mu      sync.Mutex
	closed  bool
	writers map[string]*writer // by owner; that of the zero Lease has none
	writing sync.WaitGroup
}

var _ log.Cluster = (*Log)(nil)

// Open connects, creates the metadata topic if there is none, and reads it.
// ctx may cut it short. Brokers that refuse the connection are not waited for.
func Open(ctx context.Context, o Options) (*Log, error) {
	l, err := dial(ctx, o)
	if err != nil {
		return nil, err
	}
	detach := context.AfterFunc(ctx, l.stop)
	err = l.openMetadata()
	if interrupted := !detach(); interrupted {
		err = ctx.Err()
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	l.tasks.Go(l.poll)
	l.startWriter(&writer{id: l.names.own("process." + rand.Text()), blobs: l.scratch})
	return l, nil
}

// Namespaces lists those that have been opened with o's prefix. It creates nothing.
func Namespaces(ctx context.Context, o Options) (namespaces []string, err error) {
	l, err := dial(ctx, o)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	topics, err := l.prefixed(ctx)
	for _, name := range topics {
		rest, hidden := strings.CutPrefix(name, kafkaclient.HiddenPrefix)
		if namespace, rest, _ := strings.Cut(rest, "."); hidden && log.InternalPrefix+rest == metadataTopic {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces, err
}

func dial(ctx context.Context, o Options) (*Log, error) {
	o.Session, o.Logger = cmp.Or(o.Session, DefaultSession), cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	l := &Log{
		options: o, names: newNames(o.Prefix, o.Namespace), scratch: blobCache{o.Cache, scratchSpace},
		topics: map[string]*topic{}, writers: map[string]*writer{},
	}
	l.poller.init()
	var err error
	l.client, err = l.newClient(kgo.RetryTimeout(time.Second), kgo.AllowIdempotentProduceCancellation())
	if err != nil {
		return nil, err
	}
	l.running, l.stop = context.WithCancel(context.Background())
	limited, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	err = l.client.Ping(limited)
	if err == nil {
		return l, nil
	}
	l.Close()
	if isRetriable(err) {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", log.ErrUnreachable, err))
	}
	return nil, fmt.Errorf("the Kafka brokers refuse this client: %w", err)
}

// Close waits for the commits that are queued. Leave any membership first.
func (l *Log) Close() {
	l.mu.Lock()
	l.closed = true
	for _, w := range l.writers {
		w.refuse(errClosed)
	}
	l.mu.Unlock()
	if l.Err() != nil {
		l.stop()
	}
	l.writing.Wait()
	l.stop()
	l.tasks.Wait()
	l.client.Close()
}

// Head implements [log.Cluster].
func (l *Log) Head() uint64 { return l.tickets.Add(1) }

// Err says why the brokers cannot be reached now, or is nil.
func (l *Log) Err() error {
	if err := l.unreachable.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *Log) setReachable(cause error) {
	var now *error
	if cause != nil {
		now = new(fmt.Errorf("%w: %w", log.ErrUnreachable, cause))
	}
	before := l.unreachable.Swap(now)
	switch {
	case before != nil && now == nil:
		l.options.Logger.Info("the Kafka brokers can be reached again")
	case before == nil && now != nil:
		l.options.Logger.Error("the Kafka brokers cannot be reached; trying until they can", "cause", cause)
	}
}

func (l *Log) newClient(more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(l.options.Client, []kgo.Opt{
		kgo.DisableClientMetrics(), kgo.DialTimeout(retryTimeout / 3), kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(backoff), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.BrokerMaxWriteBytes(kafkaclient.MaxRequest), kgo.ProducerBatchMaxBytesFn(l.batchLimit),
	}, more)...)
}

func backoff(tries int) time.Duration { return wake.Backoff(minBackoff, maxBackoff, tries) }

// permanent marks an error that trying again would not mend.
type permanent struct{ cause error }

func (p permanent) Error() string { return p.cause.Error() }
func (p permanent) Unwrap() error { return p.cause }

func isRetriable(err error) bool {
	if _, is := errors.AsType[permanent](err); is {
		return false
	}
	if _, is := errors.AsType[*kadm.AuthError](err); is {
		return false
	}
	refusal, is := errors.AsType[*kerr.Error](err)
	return !is || refusal.Retriable || errors.Is(err, kerr.ConcurrentTransactions)
}

// retry calls try until it succeeds, fails for good, or has taken too long.
func (l *Log) retry(ctx context.Context, try func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	defer context.AfterFunc(l.running, cancel)()
	var cause error
	for tries := 0; ; tries++ {
		err := try(limited)
		if err == nil || !isRetriable(err) {
			return err
		}
		if cause == nil || limited.Err() == nil {
			cause = err
		}
		if err := wake.After(limited, backoff(tries)); err == nil {
			continue
		}
		switch {
		case l.running.Err() != nil:
			return errClosed
		case ctx.Err() != nil:
			return ctx.Err()
		default:
			return fmt.Errorf("%w: %w", log.ErrUnreachable, cause)
		}
	}
}
