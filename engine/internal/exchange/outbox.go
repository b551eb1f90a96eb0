package exchange

import (
	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"

	"github.com/weir/weir/engine/event"
)

// packetBytes is the size at which a packet is sent. With its last item it may be larger.
const packetBytes = 96 << 10

// Overhead is more than a packet takes beyond the largest row in it.
const Overhead = 2 * packetBytes

// Outbox deals one writer's rows out to the lanes of the next stage.
type Outbox struct {
	// Round is the one that the rows belong to.
	Round int64

	writer  int
	send    func(lane int32, packet []byte)
	items   [][]byte // by lane
	scratch []byte
}

// NewOutbox makes one that gives its packets to send.
func NewOutbox(writer, lanes int32, send func(lane int32, packet []byte)) *Outbox {
	return &Outbox{writer: int(writer), send: send, items: make([][]byte, lanes)}
}

// LaneOf picks the lane for a key. State lies where this hash has put it, so it can never change.
func (o *Outbox) LaneOf(key []byte) int32 { return int32(xxhash.Sum64(key) % uint64(len(o.items))) }

// Add copies an item for a lane.
func (o *Outbox) Add(to int32, item Item) {
	lane := int(to)
	if o.items[lane] = appendItem(o.items[lane], item); len(o.items[lane]) >= packetBytes {
		o.pack(lane, nil)
	}
}

// Drain sends what has been added.
func (o *Outbox) Drain() {
	for lane, items := range o.items {
		if len(items) > 0 {
			o.pack(lane, nil)
		}
	}
}

// End tells every lane that the round is over, and where the writer's clocks stand. There is at least one.
func (o *Outbox) End(clocks []event.Time) {
	for lane := range o.items {
		o.pack(lane, clocks)
	}
}

func (o *Outbox) pack(lane int, clocks []event.Time) {
	o.scratch = s2.Encode(o.scratch[:cap(o.scratch)], o.items[lane])
	o.items[lane] = o.items[lane][:0]
	o.send(int32(lane), packet{o.Round, o.writer, clocks, o.scratch}.encode())
}
