package amqp_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/gateway/amqp/codec"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/gateway/amqp/peer"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/log"
)

// wire is a client that sends frames as it likes.
type wire struct {
	*rig
	socket *net.TCPConn
	frames frame.Reader
}

func (r *rig) connect(sent ...[]byte) *wire {
	socket := must(net.Dial("tcp", r.address)).(*net.TCPConn)
	deadline, _ := r.ctx.Deadline()
	r.ok(socket.SetDeadline(deadline))
	r.Cleanup(func() { _ = socket.Close() })
	w := &wire{rig: r, socket: socket, frames: frame.Reader{From: socket}}
	w.write([]byte(frame.HeaderAMQP), slices.Concat(sent...))
	must(io.ReadFull(socket, make([]byte, len(frame.HeaderAMQP))))
	return w
}

func (w *wire) write(sent ...[]byte) { must(w.socket.Write(slices.Concat(sent...))) }

// await passes over frames until one of a type comes.
func await[T any](w *wire) *T {
	w.Helper()
	for {
		f, err := w.frames.Read(peer.MaxFrameSize)
		if w.ok(err); f.Body != nil {
			if body, ok := f.Body.(*T); ok {
				return body
			}
		}
	}
}

func on(channel int, performatives ...frame.Performative) []byte {
	return codec.Encode(func(w *codec.Writer) {
		for _, p := range performatives {
			frame.Append(w, uint16(channel), p)
		}
	})
}

func framed(body string) []byte {
	return append(append(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), 2, 0, 0, 0), body...)
}

func open() []byte  { return on(0, &frame.Open{MaxFrameSize: peer.MaxFrameSize}) }
func begun() []byte { return slices.Concat(open(), on(0, &frame.Begin{IncomingWindow: 100})) }

func terminus(code uint8, address string) frame.Terminus {
	return codec.Encode(func(w *codec.Writer) {
		w.Describe(code)
		w.List(func() { w.String(address) })
	})
}

func sendTo(handle int, address string) *frame.Attach {
	return &frame.Attach{Handle: uint32(handle), SendMode: frame.SendMixed, Target: terminus(0x29, address)}
}

func receiveFrom(handle int, address string) *frame.Attach {
	return &frame.Attach{Handle: uint32(handle), Receiver: true, SendMode: frame.SendMixed, Source: terminus(0x28, address)}
}

func payload(body string) []byte { return must(text(body).MarshalBinary()) }

func repeat(n int, each func(i int) []byte) (all []byte) {
	for i := range n {
		all = append(all, each(i)...)
	}
	return all
}

type fault struct {
	sent []byte
	want frame.Condition
}

func faults() map[string]fault {
	join := slices.Concat[[]byte]
	return map[string]fault{
		"a huge frame":        {[]byte("\xff\xff\xff\xff\x02\x00\x00\x00"), frame.FramingError},
		"a frame too short":   {[]byte("\x00\x00\x00\x04\x02\x00\x00\x00"), frame.FramingError},
		"a body past its end": {[]byte("\x00\x00\x00\x08\x09\x00\x00\x00"), frame.FramingError},
		"deep nesting":        {framed(strings.Repeat("\x00", 60_000)), frame.DecodeError},
		"a false count":       {framed("\x00\x53\x10\xd0\x00\x00\x00\x04\xff\xff\xff\xff"), frame.DecodeError},
		"no performative":     {framed("\x40"), frame.DecodeError},
		"a field's type":      {framed("\x00\x53\x10\xc0\x02\x01\x41"), frame.DecodeError},
		"a missing field":     {join(open(), framed("\x00\xa3\x0famqp:begin:list\x45")), frame.DecodeError},
		"tiny frames":         {on(0, &frame.Open{MaxFrameSize: 8}), frame.InvalidField},
		"no open":             {on(0, &frame.Begin{}), frame.IllegalState},
		"two opens":           {join(open(), open()), frame.IllegalState},
		"no session":          {join(open(), on(3, sendTo(0, "a"))), frame.IllegalState},
		"a channel in use":    {join(begun(), on(0, &frame.Begin{})), frame.IllegalState},
		"a handle in use":     {join(begun(), on(0, sendTo(0, "$cbs"), sendTo(0, "$cbs"))), frame.HandleInUse},
		"no link":             {join(begun(), on(0, &frame.Transfer{HasID: true})), frame.UnattachedHandle},
		"no delivery id":      {join(begun(), on(0, sendTo(0, "$cbs"), &frame.Transfer{})), frame.InvalidField},
		"the wrong way":       {join(begun(), on(0, receiveFrom(0, "$cbs"), &frame.Transfer{HasID: true})), frame.NotAllowed},
		"a long address":      {join(begun(), on(0, sendTo(0, strings.Repeat("a", peer.MaxAttachSize)))), frame.ResourceLimitExceeded},
		"many sessions": {
			join(open(), repeat(peer.MaxStrangerSessions+1, func(i int) []byte { return on(i, &frame.Begin{}) })), frame.ResourceLimitExceeded,
		},
		"many links": {
			join(begun(), repeat(peer.MaxStrangerLinks+1, func(i int) []byte { return on(0, sendTo(i, "$cbs")) })), frame.ResourceLimitExceeded,
		},
	}
}

func TestASenderWhoDetachesAtOnceHearsOfASettledMessageThatWasRefused(t *testing.T) {
	large := &frame.Transfer{HasID: true, Settled: true, Payload: payload(strings.Repeat("x", 101))}
	w := newRig(t).connect(begun(), on(0, sendTo(0, "wide"), large, &frame.Detach{Closed: true}))
	if got := await[frame.Detach](w).Error; got == nil || got.Condition != frame.MessageSizeExceeded {
		t.Errorf("the link ended with %v", got)
	}
}

func TestAFaultClosesItsConnectionWithAnErrorAndHarmsNoOther(t *testing.T) {
	r := newRig(t, guarded)
	bystander := r.login("ops", "ops-key")
	reader := bystander.receiver(firstOfA, nil)
	for name, f := range faults() {
		w := r.connect(f.sent)
		await[frame.Open](w)
		if got := await[frame.Close](w).Error; got == nil || got.Condition != f.want {
			t.Errorf("%s: got %v, want %s", name, got, f.want)
		}
		r.equal(errorOf(w.frames.Read(peer.MaxFrameSize)), io.EOF)
		r.ok(bystander.send("a", text(name)))
		r.equal(r.nextBody(reader), name)
	}
}

func TestAnotherProtocolIsToldOursAndClosed(t *testing.T) {
	r := newRig(t)
	socket := must(net.Dial("tcp", r.address))
	defer socket.Close()
	must(socket.Write([]byte("AMQP\x00\x00\x09\x01")))
	r.equal(string(must(io.ReadAll(socket))), frame.HeaderSASL)
}

func TestATrustedClientHasHigherLimits(t *testing.T) {
	w := newRig(t).connect(begun(), repeat(peer.MaxLinks, func(i int) []byte { return on(0, receiveFrom(i, "$cbs")) }))
	for range peer.MaxLinks {
		await[frame.Attach](w)
	}
	w.write(on(1, &frame.Begin{}, sendTo(0, "a")))
	w.equal(await[frame.Close](w).Error.Condition, frame.ResourceLimitExceeded)
}

func TestAMessageThatIsAbortedOrTooLargeLeavesItsLinkWorking(t *testing.T) {
	part := &frame.Transfer{More: true, Payload: make([]byte, 60_000)}
	w := newRig(t).connect(begun(), on(0, sendTo(0, "a"),
		&frame.Transfer{HasID: true, ID: 0, More: true, Payload: payload("aborted")}, &frame.Transfer{Aborted: true},
		&frame.Transfer{HasID: true, ID: 1, More: true}), bytes.Repeat(on(0, part), 20), on(0, &frame.Transfer{},
		&frame.Transfer{HasID: true, ID: 2, More: true, Payload: payload("whole")[:4]}, &frame.Transfer{Payload: payload("whole")[4:]}))
	large, whole := await[frame.Disposition](w), await[frame.Disposition](w)
	w.equal([]any{large.First, large.Error.Condition, whole.First, whole.State}, []any{uint32(1), frame.MessageSizeExceeded, uint32(2), frame.Accepted})
	w.equal(len(w.stored("a")), 1)

	w.write(on(0, &frame.Transfer{HasID: true, ID: 3, Settled: true, Payload: []byte{1}}))
	w.equal(await[frame.Detach](w).Error.Condition, frame.DecodeError)
}

func TestUnfinishedMessagesHoldOnlySoMuchMemory(t *testing.T) {
	w := newRig(t).hoard()
	w.write(on(0, &frame.Detach{Closed: true}, &frame.Transfer{Handle: hoarded - 1, HasID: true, ID: hoarded, Payload: payload("fits")}))
	w.equal(await[frame.Disposition](w).State, frame.Accepted)
}

const (
	parts, partSize = 16, 60_000
	hoarded         = peer.MaxUnfinished/(parts*partSize) + 1
)

// hoard begins more messages than a connection may hold, and finishes none but the last, which is refused.
func (r *rig) hoard() *wire {
	w := r.connect(begun())
	for i := range hoarded {
		w.write(on(0, sendTo(i, "a")), bytes.Repeat(on(0, &frame.Transfer{Handle: uint32(i), HasID: true, ID: uint32(i), More: true, Payload: make([]byte, partSize)}), parts))
	}
	w.write(on(0, &frame.Transfer{Handle: hoarded - 1}))
	w.refused(await[frame.Disposition](w).Error, "com.microsoft:server-busy")
	return w
}

func TestAFewConnectionsCannotTakeTheMemoryOfAll(t *testing.T) {
	r := newRig(t)
	for range 4 {
		r.hoard()
	}
	r.ok(r.dial(nil).send("a", text(strings.Repeat("x", 1_000_000))))
}

func TestThoseWhoSitOnMemoryThatAnotherNeedsAreClosed(t *testing.T) {
	r := newRig(t, func(r *rig) {
		r.timeouts = &peer.Timeouts{Greeting: 100 * time.Millisecond, Idle: time.Hour, Transfer: time.Hour, Hoard: time.Millisecond}
	})
	first := r.hoard()
	r.hoard()
	r.hoard()
	r.ok(r.Declare(log.TopicConfig{Name: "large", Partitions: 1, MaxSize: 16 << 20}))
	modest := r.dial(nil)
	r.until("a large message gets through", func() bool { return modest.send("large", text(strings.Repeat("x", 12<<20))) == nil })
	r.refused(await[frame.Close](first).Error, "that other clients need")
}

func TestAQueueSendsNoEventThatWaitedForTheClientPastItsLock(t *testing.T) {
	for name, stall := range map[string]*frame.Flow{
		"no credit": {NextIncomingID: 1, IncomingWindow: 9, HasHandle: true, DeliveryCount: 1},
		"no window": {NextIncomingID: 1, HasHandle: true, DeliveryCount: 1, Credit: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(r *rig) { r.lock = 200 * time.Millisecond })
			r.publish("sent", "waiting")
			w := r.connect(begun(), on(0, receiveFrom(0, "jobs"), &frame.Flow{IncomingWindow: 1, HasHandle: true, Credit: 2}))
			await[frame.Transfer](w)
			w.write(on(0, stall))
			r.until("no lock is left", func() bool { return r.jobs().Locked == 0 })
			r.ok(r.Queues.Configure([]queue.Config{{Name: "jobs", From: "a", Attempts: 3, Lock: time.Hour}}))
			w.write(on(0, &frame.Flow{NextIncomingID: 1, IncomingWindow: 9, HasHandle: true, DeliveryCount: 1, Credit: 1}))
			id := await[frame.Transfer](w).ID
			w.write(on(0, &frame.Disposition{Receiver: true, First: id, Last: id, Outcome: frame.Outcome{State: frame.Accepted}}))
			w.equal(await[frame.Disposition](w).Outcome, frame.Outcome{State: frame.Accepted})
		})
	}
}

func TestTheSessionsWindowHoldsTransfersBack(t *testing.T) {
	r := newRig(t)
	r.publish("0", "1", "2")
	w := r.connect(begun(), on(0, receiveFrom(0, firstOfA), &frame.Flow{IncomingWindow: 1, HasHandle: true, Credit: 5}))
	await[frame.Transfer](w)
	w.write(on(0, &frame.Flow{NextIncomingID: 0, IncomingWindow: 1, Echo: true})) // as if that one were still on its way
	w.equal(await[frame.Flow](w).NextOutgoingID, uint32(1))
	w.write(on(0, &frame.Flow{NextIncomingID: 1, IncomingWindow: 9, HasHandle: true, DeliveryCount: 1, Credit: 4, Drain: true}))
	drained := await[frame.Flow](w)
	w.equal([]uint32{drained.NextOutgoingID, drained.DeliveryCount, drained.Credit}, []uint32{3, 5, 0})
}

func TestThoseWhoTakeTooLongAreClosed(t *testing.T) {
	const brief, long = 100 * time.Millisecond, time.Hour
	for want, timeouts := range map[string]peer.Timeouts{
		"did not authenticate": {Greeting: brief, Idle: long, Transfer: long, Hoard: long},
		"has sent nothing":     {Greeting: long, Idle: brief, Transfer: long, Hoard: long},
		"to arrive":            {Greeting: long, Idle: long, Transfer: brief, Hoard: long},
	} {
		w := newRig(t, guarded, func(r *rig) { r.timeouts = &timeouts }).connect(
			begun(), on(0, sendTo(0, "$cbs"), &frame.Transfer{HasID: true, More: true, Payload: []byte{0}}))
		w.refused(await[frame.Close](w).Error, want)
	}
}

func TestAClientThatAsksForHeartbeatsGetsThem(t *testing.T) {
	w := newRig(t).connect(on(0, &frame.Open{MaxFrameSize: frame.MinSize, IdleTimeout: time.Millisecond}))
	await[frame.Open](w)
	for range 2 {
		w.equal(must(w.frames.Read(frame.MinSize)), frame.Frame{})
	}
}

func TestClosingTheDoorTellsClientsToReconnect(t *testing.T) {
	c := newRig(t).dial(nil)
	reader := c.receiver(firstOfA, nil)
	c.door.Close()
	c.refused(errorOf(reader.Receive(c.ctx, nil)), "amqp:connection:forced")
}

// FuzzConnection holds that no bytes meet a bug, which the rig's logger turns into a panic, or keep a connection from ending.
func FuzzConnection(f *testing.F) {
	r := newRig(f)
	for _, fault := range faults() {
		if len(fault.sent) < 500 {
			f.Add(fault.sent)
		}
	}
	request := &azure.Message{Value: "token", ApplicationProperties: map[string]any{"operation": "put-token"}}
	for _, m := range []*azure.Message{request, everyKindOfMessage()[7]} {
		for _, addresses := range [][2]string{{"$cbs", "$cbs"}, {"a", "jobs"}, {"a", firstOfA}} {
			f.Add(slices.Concat(begun(), on(0, sendTo(0, addresses[0]), receiveFrom(1, addresses[1]),
				&frame.Flow{IncomingWindow: 9, HasHandle: true, Handle: 1, Credit: 2}, &frame.Transfer{HasID: true, Payload: must(m.MarshalBinary())},
				&frame.Disposition{Receiver: true, Last: 1, Outcome: frame.Outcome{State: frame.Released}}, &frame.Detach{}, &frame.End{})))
		}
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		socket := must(net.Dial("tcp", r.address)).(*net.TCPConn)
		defer socket.Close()
		_ = socket.SetDeadline(time.Now().Add(time.Minute))
		must(socket.Write(append([]byte(frame.HeaderAMQP), sent...)))
		_ = socket.CloseWrite()
		if _, err := io.Copy(io.Discard, socket); err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzHeaders holds that whatever another door writes into the reserved headers, a reader gets a message.
func FuzzHeaders(f *testing.F) {
	r := newRig(f)
	w := r.connect(begun(), on(0, receiveFrom(0, firstOfA), &frame.Flow{IncomingWindow: 1 << 30, HasHandle: true, Credit: 1 << 30}))
	r.ok(w.socket.SetDeadline(time.Time{}))
	f.Add("n=amqp", "QA==", "data 1 1", "AFNwRQ==", []byte("ab"))
	f.Add("n=uuid&weir-amqp-message-id=ulong", "7", "amqp", "AFNywQEA", []byte("\x00\x53\x77\x40"))
	f.Fuzz(func(t *testing.T, types, value, form, sections string, body []byte) {
		must(r.Publish("a", []event.Event{{Body: body, Headers: headers(
			"n", value, "weir-amqp-message-id", value, "weir-amqp-types", types, "weir-amqp-body", form, "weir-amqp-sections", sections)}}))
		r.TB = t
		var whole []byte
		for more := true; more; {
			part := await[frame.Transfer](w)
			whole, more = append(whole, part.Payload...), part.More
		}
		var m frame.Message
		if r.TB = f; m.Parse(whole) != nil || len(m.Body) == 0 {
			t.Fatalf("% x is no message", whole)
		}
	})
}
