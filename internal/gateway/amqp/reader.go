package amqp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
	"weak"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/codec"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/gateway/amqp/peer"
	"github.com/weir/weir/internal/hub/group"
)

// What a reader may say of itself when it attaches.
const (
	propertyLevel       = "com.microsoft:epoch"
	propertyName        = "com.microsoft:receiver-name"
	capabilityLastEvent = "com.microsoft:enable-receiver-runtime-metric"
)

// reader is a link on which a client receives a partition.
type reader struct {
	permit      *permit
	events      *group.Reader
	reportsLast bool // each message says which is the partition's last
	encoder     encoder
	// unsent is what was read and had no credit. The collector may take it, so that a client who stops holds no memory.
	unsent weak.Pointer[[]event.Event]
}

func (c *client) openReader(l *peer.Link, at address) (peer.Source, error) {
	p, err := c.permit(l, at, at.allows(access.Listen))
	if err != nil {
		return nil, err
	}
	topic, err := p.namespace.topic(at[0])
	if err != nil {
		return nil, err
	}
	properties := l.Request.Properties
	request := group.ReaderRequest{
		Group: at[2], Topic: topic.Name, Client: cmp.Or(properties.Get(propertyName).Text(), l.Request.Name),
		Session: c.door.shared.Idle, Limit: p.namespace.MaxReaders(), Evict: l.Detach,
	}
	var badPartition, badStart, badLevel error
	request.Partition, badPartition = parsePartition(topic, at[4])
	request.Start, badStart = parseStart(l.Request.Source.Filters())
	request.Level, badLevel = parseLevel(properties.Get(propertyLevel))
	if err := cmp.Or(badPartition, badStart, badLevel); err != nil {
		return nil, err
	}
	events, err := p.namespace.Groups.OpenReader(request)
	if errors.Is(err, group.ErrOutranked) {
		// The SDK for Go knows this error only on a link that was attached, and would else drop the whole connection.
		l.Detach(err)
		return outranked{}, nil
	} else if err != nil {
		return nil, err
	}
	p.watch()
	return &reader{
		permit: p, events: events, reportsLast: slices.Contains(l.Request.Desired.Texts(), capabilityLastEvent),
	}, nil
}

func parseLevel(v codec.Value) (*int64, error) {
	if level, ok := v.Int(); ok {
		return &level, nil
	} else if !v.IsNull() {
		return nil, frame.Errorf(argumentError, "the property %s must be a long, and is a %s", propertyLevel, v.Type())
	}
	return nil, nil
}

// Pull implements peer.Source.
func (r *reader) Pull(ctx context.Context, credit int, wait bool, send peer.Send) error {
	grant, err := r.permit.awaitQuota(ctx)
	if err != nil {
		return err
	}
	unsent := r.unsent.Value()
	if unsent == nil || len(*unsent) == 0 {
		events, err := r.events.Read()
		if err != nil || len(events) == 0 {
			awaitIf(ctx, wait && err == nil, r.events.Changed)
			return err
		}
		unsent = &events
		r.unsent = weak.Make(unsent)
	}
	events := (*unsent)[:min(credit, len(*unsent))]
	*unsent = (*unsent)[len(events):]
	annotations, err := r.deliveryAnnotations(&events[0])
	if err != nil {
		return err
	}
	grant.Sent(access.Measure(events))
	defer r.encoder.reset()
	for i := range events {
		if err := send(r.encoder.encode(&events[i], 0, annotations), "", time.Time{}); err != nil {
			return err
		}
		r.events.Advance(&events[i])
	}
	return nil
}

// awaitQuota gives the grant to read under, once the namespace has room for more.
func (p *permit) awaitQuota(ctx context.Context) (*access.Grant, error) {
	grant, err := p.current()
	if err != nil {
		return nil, err
	}
	return grant, grant.Wait(ctx)
}

func (r *reader) deliveryAnnotations(of *event.Event) (codec.Value, error) {
	if !r.reportsLast {
		return nil, nil
	}
	span, err := r.permit.namespace.Log.Span(of.Topic, of.Partition)
	return codec.Encode(func(w *codec.Writer) {
		w.Map(func() {
			writeLast(w, w.Symbol, span)
			w.Symbol("runtime_info_retrieval_time_utc")
			writeTime(w, event.TimeOf(time.Now()))
		})
	}), err
}

// Close implements peer.Source.
func (r *reader) Close() {
	r.events.Close()
	r.permit.Close()
}

// outranked is the source of a link that is detached as soon as it is attached.
type outranked struct{}

func (outranked) Pull(context.Context, int, bool, peer.Send) error { return group.ErrOutranked }
func (outranked) Close()                                           {}
