package brokers

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weir/weir/interop/internal/harness"
)

func rabbitStreamIdentity(t *testing.T, r *rabbit) {
	stream := amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeStream}
	r.declare(t, "log", stream)
	r.publish(t, "", "log", "1", "2")
	file := "sources: {reader: {to: in, " + r.settings("queue: log") + "}}"
	h := newHub(t).start(file)
	h.awaitBodies("in", "2")
	h.Stop(t)
	r.publish(t, "", "log", "3")
	h.start(file).awaitBodies("in", "3")

	makeAnew := func(body string) {
		_, err := r.channel(t).QueueDelete("log", false, false, false)
		harness.Must(t, err)
		r.declare(t, "log", stream)
		r.publish(t, "", "log", body)
	}
	h.Stop(t)
	makeAnew("4")
	h.start(file).awaitBodies("in", "4")
	makeAnew("5")
	h.awaitBodies("in", "5")
	same(t, "events", h.bodies("in"), []string{"1", "2", "3", "4", "5"})
}

func rabbitStreamGaps(t *testing.T, r *rabbit) {
	r.declare(t, "gaps", amqp.Table{
		amqp.QueueTypeArg: amqp.QueueTypeStream, amqp.StreamMaxLenBytesArg: 20_000, amqp.StreamMaxSegmentSizeBytesArg: 5000,
	})
	file := "sources: {reader: {to: in, " + r.settings("queue: gaps, stream: true") + "}}"
	skipped := func(h hub) int { return h.Await("reader", troubleFree).Total.Skipped }
	h := newHub(t).start(file)
	r.publish(t, "", "gaps", "1")
	r.storeOffset(t, "gaps", 1)
	r.publish(t, "", "gaps", "2")
	h.awaitBodies("in", "2")
	h.Stop(t)
	r.storeOffset(t, "gaps", 2)
	r.publish(t, "", "gaps", "3")
	h.start(file).awaitBodies("in", "3")
	same(t, "skipped", skipped(h), 0)

	h.Stop(t)
	harness.Eventually(t, func() error {
		r.publish(t, "", "gaps", strings.Repeat("9", 6000))
		if oldest := r.oldestOffset(t, "gaps"); oldest < 8 {
			return fmt.Errorf("the stream still has the offset %d", oldest)
		}
		return nil
	})
	r.publish(t, "", "gaps", "4")
	h.start(file).awaitBodies("in", "4")
	same(t, "skipped", skipped(h), 1)
}

func (r *rabbit) oldestOffset(t *testing.T, stream string) int64 {
	channel := r.channel(t)
	defer channel.Close()
	harness.Must(t, channel.Qos(1, 0, false))
	deliveries, err := channel.Consume(stream, "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
	harness.Must(t, err)
	offset, _ := (<-deliveries).Headers["x-stream-offset"].(int64)
	return offset
}

// storeOffset does what a consumer of the stream protocol does to keep its place. The note takes an offset in the stream.
func (r *rabbit) storeOffset(t *testing.T, stream string, offset uint64) {
	const storeOffset, queryOffset, authenticate, tune, open = 10, 11, 19, 20, 21
	conn, err := net.Dial("tcp", r.streamAddress)
	harness.Must(t, err)
	defer conn.Close()
	be := binary.BigEndian
	send := func(command uint16, fields ...any) {
		frame := be.AppendUint16(be.AppendUint16(nil, command), 1)
		for _, field := range fields {
			if text, ok := field.(string); ok {
				frame = be.AppendUint16(frame, uint16(len(text)))
				field = []byte(text)
			}
			frame, err = binary.Append(frame, be, field)
			harness.Must(t, err)
		}
		_, err := conn.Write(append(be.AppendUint32(nil, uint32(len(frame))), frame...))
		harness.Must(t, err)
	}
	receive := func() []byte {
		var size uint32
		harness.Must(t, binary.Read(conn, be, &size))
		frame := make([]byte, size)
		_, err := io.ReadFull(conn, frame)
		harness.Must(t, err)
		return frame
	}
	const peerProperties, handshake, id = 17, 18, uint32(1)
	send(peerProperties, id, uint32(0))
	receive()
	send(handshake, id)
	receive()
	login := []byte("\x00weir\x00" + password)
	send(authenticate, id, "PLAIN", uint32(len(login)), login)
	receive()
	send(tune, receive()[4:]) // agrees to what the server proposes
	send(open, id, "/")
	receive()
	send(storeOffset, "other", stream, offset)
	harness.Eventually(t, func() error {
		send(queryOffset, id, "other", stream)
		if answer := receive(); be.Uint64(answer[len(answer)-8:]) != offset {
			return fmt.Errorf("the offset is not stored: %x", answer)
		}
		return nil
	})
}
