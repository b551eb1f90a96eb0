package amqp

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/gateway/amqp/peer"
	"github.com/weir/weir/internal/hub"
)

// formatBatch marks a message each of whose data sections is a whole message.
const formatBatch = 0x80013700

// sender is a link on which a client sends to a topic.
type sender struct {
	permit    *permit
	topic     string
	partition int32
}

func (c *client) openSender(l *peer.Link, at address) (peer.Sink, int, error) {
	allowed := at.allows(access.Send)
	if at.is(access.Publishers) {
		allowed = func(g *access.Grant) (*access.Grant, error) { return g.AsPublisher(at[0], at[2]) }
	}
	p, err := c.permit(l, at, allowed)
	if err != nil {
		return nil, 0, err
	}
	topic, err := p.namespace.topic(at[0])
	if err != nil {
		return nil, 0, err
	}
	s := &sender{permit: p, topic: topic.Name, partition: hub.AnyPartition}
	if at.is(access.Partitions) {
		if s.partition, err = parsePartition(topic, at[2]); err != nil {
			return nil, 0, err
		}
	}
	p.watch()
	return s, min(max(topic.MaxSize, MinMessageSize), MaxMessageSize), nil
}

// Store implements peer.Sink. Each message is stored whole or not at all, and all share one sync.
func (s *sender) Store(messages []peer.Message) []error {
	type charged struct {
		message int
		grant   *access.Grant
		load    access.Load
	}
	var (
		errs    = make([]error, len(messages))
		charges []charged
		batches [][]event.Event
	)
	for i, m := range messages {
		c := charged{message: i}
		events, err := s.unpack(m)
		if err == nil {
			c.grant, err = s.permit.current()
		}
		if err == nil {
			c.load, err = c.grant.Charge(s.topic, events)
		}
		errs[i] = err
		if err == nil {
			charges = append(charges, c)
			batches = append(batches, events)
		}
	}
	for i, err := range s.permit.namespace.Log.PublishEach(s.topic, batches) {
		c := charges[i]
		c.grant.Settle(c.load, err == nil)
		errs[c.message] = err
	}
	return errs
}

// unpack gives the events of a message. They point into it.
func (s *sender) unpack(m peer.Message) ([]event.Event, error) {
	var outer, inner frame.Message
	if err := outer.Parse(m.Payload); err != nil {
		return nil, err
	}
	switch {
	case m.Format == 0:
		e, err := eventOf(&outer)
		e.Partition = s.partition
		return []event.Event{e}, err
	case m.Format != formatBatch:
		return nil, frame.Errorf(frame.NotImplemented, "there is no message format %#x", m.Format)
	case outer.BodyKind != frame.SectionData:
		return nil, frame.Errorf(frame.DecodeError,
			"a batch has a data section for each of its messages, and at least one")
	case len(outer.Body) > MaxBatchEvents:
		return nil, frame.Errorf(frame.MessageSizeExceeded, "a batch may have %d events, and this has %d",
			MaxBatchEvents, len(outer.Body))
	}
	key, err := keyOf(&outer)
	if err != nil {
		return nil, err
	}
	if len(key)*len(outer.Body) > maxKeyGrowth*len(m.Payload) {
		return nil, frame.Errorf(frame.MessageSizeExceeded,
			"with its key in each event, the batch would grow more than %d times", maxKeyGrowth)
	}
	events := make([]event.Event, len(outer.Body))
	for i, section := range outer.Body {
		e := &events[i]
		if err = inner.Parse(section.Bytes()); err == nil {
			*e, err = eventOf(&inner)
		}
		if err != nil {
			fault := s.permit.client.Explain(err)
			return nil, frame.Errorf(fault.Condition, "event %d of the batch: %s", i+1, fault.Description)
		}
		e.Partition = s.partition
		if key != nil {
			e.Key = key
		}
	}
	return events, nil
}

// Close implements peer.Sink.
func (s *sender) Close() { s.permit.Close() }
