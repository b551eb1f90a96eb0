package hub

import (
	"cmp"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// AnyPartition, as an event's Partition, leaves the choice to the topic.
const AnyPartition = -1

// PublishOptions may all be left out.
type PublishOptions struct {
	// IdempotencyKey makes a retry safe: the topic stores the events of only the
	// first call with this key. A call with the same key and other events gets ErrConflict.
	IdempotencyKey string
	// Together sends the events that have neither key nor partition to one partition, and not round robin.
	Together bool
}

// Published says where events went.
type Published struct {
	log.Receipt
	// Duplicate means that nothing was stored, and the receipt is that of the first call.
	Duplicate bool
}

// SetKey gives a topic the function that finds the key of an event that names
// neither key nor partition, or removes it if nil. A nil result is no key.
// Several goroutines call it at once, and each result must stay unchanged.
func (n *Namespace) SetKey(topic string, key func(*event.Event) []byte) {
	if t, err := n.FindTopic(topic); err == nil {
		t.router.SetKey(key)
	}
}

// Publish is PublishWith and no options.
func (n *Namespace) Publish(topic string, events []event.Event) (log.Receipt, error) {
	published, err := n.PublishWith(topic, events, PublishOptions{})
	return published.Receipt, err
}

// PublishWith stores all the events or none, and returns once they are durable.
// They get consecutive Seqs. An event goes to its Partition or, if that is
// AnyPartition, to the one for its key. It neither changes nor keeps events.
func (n *Namespace) PublishWith(topic string, events []event.Event, o PublishOptions) (Published, error) {
	t, err := n.FindTopic(topic)
	if err != nil || len(events) == 0 {
		return Published{}, err
	}
	var p publication
	if o.IdempotencyKey != "" {
		if p.key, err = newIdempotencyKey(t, o.IdempotencyKey, events); err != nil {
			return Published{}, err
		}
		unlock := n.receipts.lock(p.key.id)
		defer unlock()
		if receipt, found, err := n.earlierReceipt(t, p.key); found || err != nil {
			return Published{Receipt: receipt, Duplicate: found}, err
		}
	}
	if p.events, p.size, err = t.router.Route(t.Config(), events, o.Together); err != nil {
		return Published{}, err
	}
	receipt, err := t.publish(&p)
	return Published{Receipt: receipt}, err
}

// PublishEach stores several batches in order and with one sync, each as
// PublishWith would with Together. One that is refused does not hold up the others.
func (n *Namespace) PublishEach(topic string, batches [][]event.Event) []error {
	t, err := n.FindTopic(topic)
	if err != nil {
		return slices.Repeat([]error{err}, len(batches))
	}
	var p publication
	errs := make([]error, len(batches))
	for i, events := range batches {
		routed, size, err := t.router.Route(t.Config(), events, true)
		errs[i] = err
		p.size += size
		if p.events == nil {
			p.events = routed // saves a copy when there is one batch
		} else {
			p.events = append(p.events, routed...)
		}
	}
	if len(p.events) > 0 {
		_, err = t.publish(&p)
	}
	for i := range errs {
		errs[i] = cmp.Or(errs[i], err)
	}
	return errs
}
