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
	*Link
	sink    Sink
	maxSize int

	arriving *delivery
	inbox    []*delivery
	owed     int64 // messages that have used credit, and have no outcome yet
	more     chan struct{}
}

type delivery struct {
	Message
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
		l.in = &incoming{Link: l, sink: sink, maxSize: maxSize, more: make(chan struct{}, 1)}
		l.deliveryCount = l.Request.InitialDeliveryCount
		l.in.topUp()
		l.run(l.in.storeAll)
	}, err
}

// topUp needs mu, as does all below but storeAll and store.
func (in *incoming) topUp() {
	if !in.ended && in.credit+in.owed <= linkCredit/2 {
		in.credit = linkCredit - in.owed
		in.sendFlow(false)
	}
}

func (in *incoming) transfer(t *frame.Transfer) error {
	c := in.session.conn
	if in.arriving == nil {
		if !t.HasID {
			return frame.Errorf(frame.InvalidField, "the first transfer of a message has no delivery-id")
		}
		if in.credit == 0 {
			in.fail(frame.Errorf(frame.TransferLimitExceeded, "the client sent a message for which it had no credit"))
			return nil
		}
		in.credit, in.owed, in.deliveryCount = in.credit-1, in.owed+1, in.deliveryCount+1
		in.arriving = &delivery{Message: Message{Format: t.Format}, id: t.ID, began: time.Now()}
		if t.More && in.borrows() {
			in.arriving.buffer = buffers.Get().(*[]byte)
			in.arriving.Payload = (*in.arriving.buffer)[:0]
		}
	}
	d := in.arriving
	d.settled = d.settled || t.Settled
	if t.Aborted {
		in.abandon()
		in.topUp()
		return nil
	}
	if in.add(d, t.Payload); !t.More {
		c.unfinished -= len(d.Payload)
		c.waiting += len(d.Payload) + deliveryWeight
		in.arriving, in.inbox = nil, append(in.inbox, d)
		wake.Up(in.more)
	}
	return nil
}

// add keeps a part of a message, or else refuses the whole and lets go of it.
func (in *incoming) add(d *delivery, part []byte) {
	c := in.session.conn
	switch size := len(d.Payload) + len(part); {
	case d.refusal != nil:
		return
	case size > in.maxSize:
		d.refusal = frame.Errorf(frame.MessageSizeExceeded, "a message on this link may have %d bytes", in.maxSize)
	case c.unfinished+len(part) > MaxUnfinished, in.borrows() && !c.options.Memory.borrow(len(part), c.unfinished, c.unfinished == len(d.Payload)):
		d.refusal = c.options.Busy
	default:
		if size > cap(d.Payload) {
			d.Payload = slices.Grow(d.Payload, max(len(part), len(d.Payload))) // append would copy a large one many times
		}
		d.Payload = append(d.Payload, part...)
		c.unfinished += len(part)
		return
	}
	c.unfinished -= len(d.Payload)
	in.release(d)
}

func (in *incoming) borrows() bool { return in.maxSize > MaxFrameSize }

func (in *incoming) release(d *delivery) {
	if in.borrows() {
		in.session.conn.options.Memory.release(len(d.Payload))
	}
	if d.buffer != nil && cap(d.Payload) <= maxPooled {
		*d.buffer = d.Payload
		buffers.Put(d.buffer)
	}
	d.Payload, d.buffer = nil, nil
}

// abandon forgets the message that is arriving.
func (in *incoming) abandon() {
	if d := in.arriving; d != nil {
		in.session.conn.unfinished -= len(d.Payload)
		in.release(d)
		in.arriving, in.owed = nil, in.owed-1
	}
}

// storeAll goes on after the link's end until the inbox is empty: a client may send settled, and close at once.
func (in *incoming) storeAll() {
	defer in.sink.Close()
	for live := true; live; {
		live = in.await(in.more)
		for deliveries := in.take(!live); len(deliveries) > 0; deliveries = in.take(!live) {
			in.store(deliveries)
		}
	}
}

func (in *incoming) take(last bool) (deliveries []*delivery) {
	in.session.conn.locked(func() {
		if last {
			in.end()
		}
		n := 0
		for size := 0; n < len(in.inbox) && size < maxStored; n++ {
			size += len(in.inbox[n].Payload)
		}
		deliveries, in.inbox = in.inbox[:n:n], in.inbox[n:]
	})
	return deliveries
}

func (in *incoming) store(deliveries []*delivery) {
	c := in.session.conn
	var (
		whole    []*delivery
		messages []Message
	)
	for _, d := range deliveries {
		if d.refusal == nil {
			whole, messages = append(whole, d), append(messages, d.Message)
		}
	}
	defer c.locked(func() { // even after a panic, as the memory is everyone's
		for _, d := range deliveries {
			c.waiting -= len(d.Payload) + deliveryWeight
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
			in.session.queue(&frame.Disposition{Receiver: true, First: d.id, Last: d.id, Settled: true, Outcome: outcome})
		} else if d.refusal != nil {
			in.loss = d.refusal // only a detach can say so, and the client's own may have come first
			in.fail(d.refusal)
		}
	}
	in.owed -= int64(len(deliveries))
	in.sendFailure()
	in.topUp()
}
