package service

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/service/api"
)

// delivery is one step of a read, to be carried out on the caller's goroutine.
type delivery func(api.Consumer) error

// Consume reads on a goroutine of its own, so that a consumer that is stuck,
// as on a full pipe, does not keep the store from closing.
func (ns *Namespace) Consume(ctx context.Context, request api.Consume, to api.Consumer) error {
	ctx, done, err := ns.calls.Begin(ctx)
	if err != nil {
		return err
	}
	ctx, release := ns.calls.untilClosing(ctx)
	defer release()

	deliveries := make(chan delivery)
	var readErr error
	go func() {
		defer close(deliveries)
		defer done()
		readErr = ns.read(ctx, request, deliveries)
	}()
	for deliver := range deliveries {
		if err := deliver(to); err != nil {
			return err
		}
	}
	return readErr
}

func (ns *Namespace) read(ctx context.Context, request api.Consume, deliveries chan<- delivery) error {
	send := func(d delivery) error {
		select {
		case deliveries <- d:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	topic, err := ns.find(request.Topic)
	if err != nil {
		return err
	}
	changed, unwatch := ns.storage.Log.Watch(topic.Name)
	defer unwatch()
	from, err := ns.locate(topic, request)
	if err != nil {
		return err
	}
	before := request.Before
	if before == 0 && !request.Follow {
		before = ns.storage.Log.Head()
	}
	cursor := api.Cursor{}
	for _, position := range from {
		cursor[position.Partition] = position.Offset
	}
	start := func(to api.Consumer) error {
		to.Started(cursor, before)
		return nil
	}
	if err := send(start); err != nil {
		return err
	}
	reader := ns.storage.Log.Follow(from, log.ReadOptions{Until: before})
	for ctx.Err() == nil {
		chunk, err := reader.Next()
		switch {
		case err != nil:
			return Classify(err)
		case chunk == nil && !request.Follow:
			return nil
		case chunk == nil:
			select {
			case <-changed:
			case <-ctx.Done():
			}
			continue
		}
		events, err := chunk.Events(nil)
		if err != nil {
			return err
		}
		if err := send(func(to api.Consumer) error { return deliver(to, chunk.Expired, events) }); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func deliver(to api.Consumer, expired []log.Expiry, events []event.Event) error {
	for _, gap := range expired {
		to.Notice(fmt.Sprintf("%d events of partition %d have expired; going on from offset %d",
			gap.Count, gap.Partition, gap.Offset))
		before := func(e event.Event) bool { return e.Partition == gap.Partition && e.Offset < gap.Offset }
		if to.Skipped != nil && !slices.ContainsFunc(events, before) {
			to.Skipped(gap.Partition, gap.Offset)
		}
	}
	if len(events) == 0 {
		return nil
	}
	return to.Events(events)
}

// locate finds where a read starts in each of its partitions.
func (ns *Namespace) locate(topic log.Topic, request api.Consume) ([]log.Position, error) {
	start, cursor, err := parseFrom(request.From)
	if err != nil {
		return nil, err
	}
	positions, err := ns.storage.Topics.Positions(topic.Name, start)
	if err != nil {
		return nil, Classify(err)
	}
	for partition, offset := range cursor {
		if err := checkPartition(topic, partition); err != nil {
			return nil, err
		}
		positions[partition].Offset = offset
	}
	for _, partition := range request.Partitions {
		if err := checkPartition(topic, partition); err != nil {
			return nil, err
		}
	}
	if len(request.Partitions) > 0 {
		positions = slices.DeleteFunc(positions, func(p log.Position) bool {
			return !slices.Contains(request.Partitions, p.Partition)
		})
	}
	return positions, nil
}

func checkPartition(topic log.Topic, partition int32) error {
	if partition < 0 || partition >= topic.Partitions {
		return api.Errorf(api.Invalid, "the topic %q has no partition %d: they go from 0 to %d",
			topic.Name, partition, topic.Partitions-1)
	}
	return nil
}

// parseFrom gives a start for all partitions, and offsets that replace it in some.
func parseFrom(from string) (start hub.Start, cursor api.Cursor, err error) {
	switch from {
	case "", api.Earliest:
		return start, nil, nil
	case api.Latest:
		return hub.Latest(), nil, nil
	}
	if offset, err := strconv.ParseInt(from, 10, 64); err == nil {
		if offset < 0 {
			return start, nil, api.Errorf(api.Invalid, "cannot read from %d: offsets start at 0", offset)
		}
		return hub.AtOffset(offset), nil, nil
	}
	if cursor, ok := api.ParseCursor(from); ok {
		return start, cursor, nil
	}
	arrived, err := parseTime(from)
	if err != nil {
		return start, nil, api.Errorf(api.Invalid,
			"cannot read from %q: give earliest, latest, an offset, or a time like 2026-03-04T09:30:00Z", from)
	}
	return hub.AtTime(arrived), nil, nil
}

func parseTime(text string) (event.Time, error) {
	parser, err := event.NewTimeParser("", time.UTC)
	if err != nil {
		return 0, err
	}
	return parser.Parse(event.String(text))
}
