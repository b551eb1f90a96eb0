package peer

import (
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/wake"
)

const (
	// linkCredit is how many messages of one link may be on their way to its sink.
	linkCredit = 1000
	// maxStored bounds the bytes of one call to Store, unless its first message is larger.
	maxStored = 4 << 20
	// maxPooled keeps a rare giant buffer from being handed round for ever.
	maxPooled = 2 << 20
	// deliveryWeight is about what a message costs beside its bytes.
	deliveryWeight = 128
)

// incoming is a link on which the client sends. Messages gather while the sink
// stores those before them, so a client that does not wait shares the cost of a store.
type incoming struct {
	link    *Link
	sink    Sink
	maxSize int

	arriving   *delivery
	inbox      []*delivery
	unanswered int64 // messages that have used credit, and have no outcome yet
	more       chan struct{}
}

type delivery struct {
	message Message
	id      uint32
	settled bool // the client wants no outcome
	began   time.Time
	buffer  *[]byte // from the pool, for a message of several frames
	refusal *frame.Error
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (l *Link) openSink(answer *frame.Attach) (start func(), err error) {
	sink, maxSize, err := l.session.conn.host.Sink(l)
	answer.MaxMessageSize = uint64(maxSize)
	return func() {
		l.in = &incoming{link: l, sink: sink, maxSize: maxSize, more: make(chan struct{}, 1)}
		l.deliveryCount = l.Request.InitialDeliveryCount
		l.in.topUp()
		l.run(l.in.storeAll)
	}, err
}

// topUp needs mu, as does all below but storeAll and store.
func (in *incoming) topUp() {
	if !in.link.ended && in.link.credit+in.unanswered <= linkCredit/2 {
		in.link.credit = linkCredit - in.unanswered
		in.link.sendFlow(false)
	}
}

func (in *incoming) transfer(t *frame.Transfer) error {
	c := in.link.session.conn
	if in.arriving == nil {
		if !t.HasID {
			return frame.Errorf(frame.InvalidField, "the first transfer of a message has no delivery-id")
		}
		if in.link.credit == 0 {
			in.link.fail(frame.Errorf(frame.TransferLimitExceeded, "the client sent a message for which it had no credit"))
			return nil
		}
		in.link.credit--
		in.link.deliveryCount++
		in.unanswered++
		in.arriving = &delivery{message: Message{Format: t.Format}, id: t.ID, began: time.Now()}
		if t.More && in.borrows() {
			in.arriving.buffer = buffers.Get().(*[]byte)
			in.arriving.message.Payload = (*in.arriving.buffer)[:0]
		}
	}
	d := in.arriving
	d.settled = d.settled || t.Settled
	if t.Aborted {
		in.abandon()
		in.topUp()
		return nil
	}
	in.add(d, t.Payload)
	if !t.More {
		c.unfinished -= len(d.message.Payload)
		c.waiting += len(d.message.Payload) + deliveryWeight
		in.arriving = nil
		in.inbox = append(in.inbox, d)
		wake.Up(in.more)
	}
	return nil
}

// add keeps a part of a message, or else refuses the whole and lets go of it.
func (in *incoming) add(d *delivery, part []byte) {
	c := in.link.session.conn
	if d.refusal != nil {
		return
	}
	d.refusal = in.reserve(d, len(part))
	payload := d.message.Payload
	if d.refusal != nil {
		c.unfinished -= len(payload)
		in.release(d)
		return
	}
	if len(payload)+len(part) > cap(payload) {
		payload = slices.Grow(payload, max(len(part), len(payload))) // append would copy a large one many times
	}
	d.message.Payload = append(payload, part...)
	c.unfinished += len(part)
}

// reserve finds memory for more bytes of a message, or says why the message is refused.
func (in *incoming) reserve(d *delivery, more int) *frame.Error {
	c, size := in.link.session.conn, len(d.message.Payload)
	switch {
	case size+more > in.maxSize:
		return frame.Errorf(frame.MessageSizeExceeded, "a message on this link may have %d bytes", in.maxSize)
	case c.unfinished+more > MaxUnfinished:
		return c.options.Busy
	case !in.borrows():
		return nil
	}
	isOnlyMessage := c.unfinished == size
	if granted := c.options.Memory.borrow(more, c.unfinished, isOnlyMessage); !granted {
		return c.options.Busy
	}
	return nil
}

// borrows reports whether the link's messages count against the server's [Memory].
func (in *incoming) borrows() bool { return in.maxSize > MaxFrameSize }

func (in *incoming) release(d *delivery) {
	if in.borrows() {
		in.link.session.conn.options.Memory.release(len(d.message.Payload))
	}
	if d.buffer != nil && cap(d.message.Payload) <= maxPooled {
		*d.buffer = d.message.Payload
		buffers.Put(d.buffer)
	}
	d.message.Payload, d.buffer = nil, nil
}

// abandon forgets the message that is arriving.
func (in *incoming) abandon() {
	if d := in.arriving; d != nil {
		in.link.session.conn.unfinished -= len(d.message.Payload)
		in.release(d)
		in.arriving = nil
		in.unanswered--
	}
}

// storeAll goes on after the link's end until the inbox is empty: a client may send settled, and close at once.
func (in *incoming) storeAll() {
	defer in.sink.Close()
	for live := true; live; {
		live = in.link.await(in.more)
		for deliveries := in.take(!live); len(deliveries) > 0; deliveries = in.take(!live) {
			in.store(deliveries)
		}
	}
}

func (in *incoming) take(last bool) (deliveries []*delivery) {
	in.link.session.conn.locked(func() {
		if last {
			in.link.end()
		}
		n := 0
		for size := 0; n < len(in.inbox) && size < maxStored; n++ {
			size += len(in.inbox[n].message.Payload)
		}
		deliveries, in.inbox = in.inbox[:n:n], in.inbox[n:]
	})
	return deliveries
}

func (in *incoming) store(deliveries []*delivery) {
	c := in.link.session.conn
	var (
		whole    []*delivery
		messages []Message
	)
	for _, d := range deliveries {
		if d.refusal == nil {
			whole = append(whole, d)
			messages = append(messages, d.message)
		}
	}
	defer c.locked(func() { // even after a panic, as the memory is everyone's
		for _, d := range deliveries {
			c.waiting -= len(d.message.Payload) + deliveryWeight
			in.release(d)
		}
		c.room.Broadcast()
	})
	for i, err := range in.sink.Store(messages) {
		if err != nil {
			whole[i].refusal = c.host.Explain(err)
		}
	}
	c.locked(func() { in.answer(deliveries) })
}

func (in *incoming) answer(deliveries []*delivery) {
	for _, d := range deliveries {
		outcome := frame.Outcome{State: frame.Accepted}
		if d.refusal != nil {
			outcome = frame.Outcome{State: frame.Rejected, Error: d.refusal}
		}
		if !d.settled {
			in.link.session.queue(&frame.Disposition{
				Receiver: true, First: d.id, Last: d.id, Settled: true, Outcome: outcome,
			})
		} else if d.refusal != nil {
			in.link.loss = d.refusal // only a detach can say so, and the client's own may have come first
			in.link.fail(d.refusal)
		}
	}
	in.unanswered -= int64(len(deliveries))
	in.link.sendFailure()
	in.topUp()
}
