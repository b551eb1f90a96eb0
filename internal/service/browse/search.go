package browse

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/service/api"
)

// Search finds events from a position in each partition on. Its filter may call the functions among parts.
func Search(
	ctx context.Context, l log.Log, parts []flow.Part, from []log.Position, request api.Search,
) (api.Found, error) {
	s := &search{scan: newScan(ctx, parts, request.Where), request: request, found: api.Found{Events: []api.Glimpse{}}}
	if s.scan.compileErr != nil {
		return s.found, s.scan.compileErr
	}
	read := s.oldest
	if request.Newest {
		read = s.newest
	}
	err := read(l, from)
	s.found.Effort = s.scan.summary()
	return s.found, cmp.Or(err, ctx.Err())
}

type search struct {
	scan    *scan
	request api.Search
	found   api.Found
}

func (s *search) done() bool {
	return len(s.found.Events) >= s.request.Max || s.scan.examineLimitReached()
}

func (s *search) consider(e *event.Event) {
	if s.scan.accepts(e) {
		s.found.Events = append(s.found.Events, api.GlimpseOf(e, s.request.Clip))
	}
}

func (s *search) newest(l log.Log, from []log.Position) error {
	events, err := newReverseReader(s.scan, l, from)
	if err != nil {
		return err
	}
	err = events.each(func(e *event.Event) bool {
		s.consider(e)
		return !s.done()
	})
	slices.Reverse(s.found.Events)
	var next api.Cursor
	next, s.scan.effort.Left = events.rest()
	s.found.Next = next.String()
	return err
}

func (s *search) oldest(l log.Log, from []log.Position) error {
	next, reader := api.Cursor{}, l.Follow(from, log.ReadOptions{Until: l.Head()})
	for _, position := range from {
		next[position.Partition] = position.Offset
	}
	for !s.done() && !s.scan.readLimitReached() {
		chunk, err := reader.Next()
		if err != nil {
			return err
		}
		if chunk == nil {
			for _, position := range reader.Positions() {
				next[position.Partition] = position.Offset
			}
			break
		}
		events, err := chunk.Events(nil)
		if err != nil {
			return err
		}
		for i := 0; i < len(events) && !s.done(); i++ {
			s.consider(&events[i])
			next[events[i].Partition] = events[i].Offset + 1
			s.scan.bytes += len(events[i].Body)
		}
	}
	s.found.Next = next.String()
	for _, position := range from {
		first, end, err := l.Bounds(position.Topic, position.Partition)
		if err != nil {
			return err
		}
		s.scan.effort.Left += max(end-max(first, next[position.Partition]), 0)
	}
	return nil
}
