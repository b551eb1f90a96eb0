// Package exchange carries rows and clocks from the lanes of one stage to those
// of the next. docs/internals/checkpoints.md has the bytes.
package exchange

import (
	"encoding/binary"
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

const (
	version          = 1
	packetHeaderSize = 14
	itemHeaderSize   = 18
	// maxNote bounds an item's order and cause, which are cut to it.
	maxNote = 1024
)

var (
	be         = binary.BigEndian
	errDamaged = fmt.Errorf("%w: a packet of rows between two stages is malformed", log.ErrCorrupt)
)

// Item is a row on its way.
type Item struct {
	// Order places the row among those of the other writers in its round.
	Order []byte
	// Side is the step for whose second input the row is, counted from 1, or 0.
	Side int
	// Clock judges whether the row is late. Cause says what set it, if the row is from before it.
	Clock event.Time
	Cause string
	Row   []byte
}

func appendItem(dst []byte, item Item) []byte {
	order, cause := item.Order[:min(len(item.Order), maxNote)], item.Cause[:min(len(item.Cause), maxNote)]
	dst = be.AppendUint32(dst, uint32(len(item.Row)))
	dst = be.AppendUint16(dst, uint16(len(order)))
	dst = be.AppendUint16(dst, uint16(len(cause)))
	dst = be.AppendUint16(dst, uint16(item.Side))
	dst = be.AppendUint64(dst, uint64(item.Clock))
	return append(append(append(dst, order...), cause...), item.Row...)
}

// cut reads the first of items, with which it shares memory.
func (item *Item) cut(items []byte) (rest []byte, err error) {
	if len(items) < itemHeaderSize {
		return nil, errDamaged
	}
	causeAt := itemHeaderSize + int(be.Uint16(items[4:]))
	rowAt := causeAt + int(be.Uint16(items[6:]))
	end := int64(rowAt) + int64(be.Uint32(items))
	if end > int64(len(items)) {
		return nil, errDamaged
	}
	item.Side, item.Clock = int(be.Uint16(items[8:])), event.Time(be.Uint64(items[10:]))
	item.Order, item.Cause, item.Row = items[itemHeaderSize:causeAt], string(items[causeAt:rowAt]), items[rowAt:end:end]
	return items[end:], nil
}

// packet is some of one writer's items in one round.
type packet struct {
	round  int64
	writer int
	clocks []event.Time // only in the writer's last packet of the round
	items  []byte       // compressed
}

func (p packet) encode() []byte {
	out := make([]byte, 0, packetHeaderSize+8*len(p.clocks)+len(p.items))
	out = be.AppendUint16(out, version)
	out = be.AppendUint64(out, uint64(p.round))
	out = be.AppendUint16(out, uint16(p.writer))
	out = be.AppendUint16(out, uint16(len(p.clocks)))
	for _, clock := range p.clocks {
		out = be.AppendUint64(out, uint64(clock))
	}
	return append(out, p.items...)
}

func decodePacket(data []byte) (p packet, err error) {
	if len(data) < packetHeaderSize {
		return p, errDamaged
	}
	if found := be.Uint16(data); found != version {
		return p, fmt.Errorf("rows between two stages are in format %d, and this Weir reads %d", found, version)
	}
	p.round, p.writer, p.items = int64(be.Uint64(data[2:])), int(be.Uint16(data[10:])), data[packetHeaderSize:]
	for range be.Uint16(data[12:]) {
		if len(p.items) < 8 {
			return p, errDamaged
		}
		p.clocks, p.items = append(p.clocks, event.Time(be.Uint64(p.items))), p.items[8:]
	}
	return p, nil
}
