// Package stream reads topics ahead of their consumer: it decodes on all cores
// and delivers in arrival order.
package stream

import (
	"context"
	"runtime"
	"sync"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/wake"
)

// maxAhead bounds the memory of batches that wait, whatever the number of cores.
const maxAhead = 16

// Batch is a stretch of events in arrival order, with what was worked out ahead for them.
type Batch[T any] struct {
	Events   []event.Event
	Prepared T
	Expired  []log.Expiry
	// Horizon is the Seq below which every event has now been delivered.
	Horizon uint64
	// Rest is set when there is nothing more for now. It has the positions
	// after this batch, which may lie past gaps that no event shows.
	Rest []log.Position

	err   error
	ready sync.WaitGroup
}

// Wait must be called before the batch is read.
func (b *Batch[T]) Wait() error {
	b.ready.Wait()
	return b.err
}

// Stream follows some partitions until it is closed.
type Stream[T any] struct {
	// C delivers the batches. After one with an error, no more come.
	C <-chan *Batch[T]

	log     log.Log
	reader  log.Follower
	prepare func(*Batch[T])
	out     chan *Batch[T]
	spare   chan *Batch[T]
	poke    chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Open starts to read. prepare, if not nil, is called on any goroutine for each batch.
func Open[T any](l log.Log, from []log.Position, options log.ReadOptions, prepare func(*Batch[T])) *Stream[T] {
	ahead := min(2*runtime.GOMAXPROCS(0)+2, maxAhead)
	ctx, cancel := context.WithCancel(context.Background())
	s := &Stream[T]{
		log: l, reader: l.Follow(from, options), prepare: prepare, cancel: cancel,
		out: make(chan *Batch[T], ahead), spare: make(chan *Batch[T], ahead+2), poke: make(chan struct{}, 1),
	}
	s.C = s.out
	var topics []string
	for i, position := range from {
		if i == 0 || position.Topic != from[i-1].Topic {
			topics = append(topics, position.Topic)
		}
	}
	changed, unwatch := l.Watch(topics...)
	s.running.Go(func() {
		defer unwatch()
		s.follow(ctx, changed)
	})
	return s
}

// Poke asks for a batch with a fresh Horizon, even if no event has come.
func (s *Stream[T]) Poke() {
	wake.Up(s.poke)
}

// Recycle gives back a batch that is no longer needed.
func (s *Stream[T]) Recycle(b *Batch[T]) {
	select {
	case s.spare <- b:
	default:
	}
}

// Close stops the reading and waits for it.
func (s *Stream[T]) Close() {
	s.cancel()
	s.running.Wait()
}

func (s *Stream[T]) follow(ctx context.Context, changed <-chan struct{}) {
	for {
		b, more, err := s.next()
		select {
		case s.out <- b:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
		if more {
			continue
		}
		select {
		case <-changed:
		case <-s.poke:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Stream[T]) next() (b *Batch[T], more bool, err error) {
	select {
	case b = <-s.spare:
	default:
		b = &Batch[T]{}
	}
	head := s.log.Head()
	chunk, err := s.reader.Next()
	b.Events, b.Expired, b.Rest, b.Horizon, b.err = b.Events[:0], nil, nil, s.reader.Horizon(), err
	more = chunk != nil && b.Horizon < head
	if !more {
		b.Rest = s.reader.Positions()
	}
	if chunk != nil {
		b.Expired = chunk.Expired
		b.ready.Add(1)
		s.running.Go(func() {
			defer b.ready.Done()
			b.Events, b.err = chunk.Events(b.Events)
			if b.err == nil && s.prepare != nil {
				s.prepare(b)
			}
		})
	}
	return b, more, err
}

// Each hands over the events that are there now, a batch at a time.
func Each(
	ctx context.Context, l log.Log, from []log.Position, options log.ReadOptions, yield func(*Batch[struct{}]) error,
) error {
	s := Open[struct{}](l, from, options, nil)
	defer s.Close()
	return s.ToRest(ctx, yield)
}

// ToRest hands over batches until there is nothing more for now.
func (s *Stream[T]) ToRest(ctx context.Context, yield func(*Batch[T]) error) error {
	for {
		b := <-s.C
		if err := b.Wait(); err != nil {
			return err
		}
		if err := yield(b); err != nil || b.Rest != nil {
			return err
		}
		s.Recycle(b)
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}
