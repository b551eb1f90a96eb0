package amqp_test

import (
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/log"
)

func keyed(key any) azure.Annotations { return azure.Annotations{"x-opt-partition-key": key} }

func TestEventsGoByKeyToAPartitionOrRoundRobin(t *testing.T) {
	c := newRig(t).dial(nil)
	c.ok(c.send("amqps://host:5671/WIDE/partitions/2", text("named")))
	c.ok(c.send("wide", batch(nil, text("r1"), text("r1")), batch(nil, text("r2")), text("r3")))
	c.ok(c.send("wide", batch(keyed("k"), text("k1"), text("k2")), &azure.Message{Annotations: keyed("k"), Value: "k3"}))
	c.ok(c.send("wide/Publishers/van", text("p")))
	var got []string
	for _, e := range c.stored("wide") {
		got = append(got, fmt.Sprintf("%s %s %d", e.Body, e.Key, e.Partition))
	}
	k, van := log.HashKafka.Partition([]byte("k"), 3), log.HashKafka.Partition([]byte("van"), 3)
	c.equal(strings.Join(got, ", "), fmt.Sprintf("named  2, r1  0, r1  0, r2  1, r3  2, k1 k %d, k2 k %[1]d, k3 k %[1]d, p van %d", k, van))
}

func everyKindOfMessage() []*azure.Message {
	at := time.UnixMilli(1_700_000_000_123)
	return []*azure.Message{
		text("plain"),
		{Value: "a string"},
		{Value: []byte{0xff}},
		{Value: map[string]any{"list": []any{int64(1), "two"}}},
		{Sequence: [][]any{{int64(1)}, {"a", true}}},
		{Data: [][]byte{[]byte("in"), {}, []byte("parts")}},
		text(strings.Repeat("0123456789", 100_000)),
		{
			Data:        [][]byte{[]byte("all")},
			Header:      &azure.MessageHeader{Durable: true, Priority: 9, TTL: time.Minute},
			Annotations: azure.Annotations{"x-mine": int16(3), int64(5): "five"},
			Footer:      azure.Annotations{"x-sum": []byte{1}},
			Properties: &azure.MessageProperties{
				MessageID: azure.UUID{1, 2}, UserID: []byte{0xff}, To: new("to"), Subject: new(""), ReplyTo: new("back"), CorrelationID: []byte("id"),
				ContentType: new("text/plain"), ContentEncoding: new("gzip"), AbsoluteExpiryTime: &at, CreationTime: &at,
				GroupID: new("g"), GroupSequence: new(uint32(4)), ReplyToGroupID: new("h"),
			},
			ApplicationProperties: map[string]any{
				"": "", "a=b&c d": true, "null": nil, "text": "12", "bytes": []byte("12"), "raw": []byte{0xff}, "at": at, "uuid": azure.UUID{15: 9},
				"u8": uint8(255), "u16": uint16(1), "u32": uint32(0), "u64": uint64(math.MaxUint64),
				"i8": int8(-128), "i16": int16(-1), "i32": int32(1), "i64": int64(math.MinInt64),
				"f32": float32(0.1), "f64": 1e-300, "infinite": math.Inf(-1), "list": []any{"x"}, "far": time.UnixMilli(1 << 50),
			},
		},
	}
}

func TestAMessageComesBackAsItWasSent(t *testing.T) {
	c := newRig(t).dial(&azure.ConnOptions{MaxFrameSize: 512})
	sent := everyKindOfMessage()
	c.ok(c.send("a", sent...))
	c.ok(c.send("a", batch(nil, sent...)))
	from := c.receiver(firstOfA, nil)
	for i, original := range append(sent, sent...) {
		var want azure.Message
		c.ok(want.UnmarshalBinary(must(original.MarshalBinary())))
		got := c.next(from)
		c.equal([]any{got.Annotations["x-opt-sequence-number"], got.Annotations["x-opt-offset"]}, []any{int64(i), fmt.Sprint(i)})
		c.equal(len(got.Annotations), len(want.Annotations)+3)
		for key, value := range want.Annotations {
			c.equal(got.Annotations[key], value)
		}
		parts := func(m *azure.Message) []any {
			return []any{m.Header, m.Properties, m.ApplicationProperties, m.Data, m.Value, m.Sequence, m.Footer}
		}
		c.equal(parts(got), parts(&want))
	}
}

func headers(pairs ...string) (all []event.Header) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		all = append(all, event.Header{Name: pairs[0], Value: []byte(pairs[1])})
	}
	return all
}

func TestPropertiesArePlainTextAtTheOtherDoors(t *testing.T) {
	c := newRig(t).dial(nil)
	c.ok(c.send("a",
		&azure.Message{Data: [][]byte{{1}}, Header: &azure.MessageHeader{Priority: 4}, ApplicationProperties: map[string]any{"unit": "km"}},
		&azure.Message{Value: `{"n":1}`, ApplicationProperties: map[string]any{"n": 1.5}, Properties: &azure.MessageProperties{MessageID: "m"}}))
	events := c.stored("a")
	c.equal(events[0].Headers, headers("unit", "km"))
	c.equal(events[1].Headers, headers("n", "1.5", "weir-amqp-message-id", "m", "weir-amqp-types", "n=double", "weir-amqp-body", "string"))
	c.equal(string(events[1].Body), `{"n":1}`)
}

func TestAnEventFromElsewhereAlwaysGivesASoundMessage(t *testing.T) {
	c := newRig(t).dial(nil)
	for _, form := range []string{"amqp", "data 1 1", "data 9", "data -1", "string", "other"} {
		must(c.Publish("a", []event.Event{{Key: []byte{0xff}, Body: []byte("new\xff"), Headers: headers(
			"twice", "1", "twice", "2", "n", "many", "\xff", "\xff", "weir-amqp-types", "n=long&twice=int&weir-amqp-to=long&%", "weir-amqp-body", form,
			"weir-amqp-creation-time", "soon", "weir-amqp-to", "7", "weir-amqp-sections", "AFNwwAIBQw==",
		)}}))
	}
	from := c.receiver(firstOfA, nil)
	for range 6 {
		got := c.next(from)
		c.equal(got.Data, [][]byte{[]byte("new\xff")})
		c.equal(got.ApplicationProperties, map[string]any{"twice": int32(2), "n": "many", "\ufffd": []byte{0xff}})
		c.equal(got.Properties, &azure.MessageProperties{To: new("7")})
		c.equal([]any{got.Header == nil, got.Annotations["x-opt-partition-key"], got.Annotations["x-opt-binary-key"]}, []any{true, nil, []byte{0xff}})
	}
}

func TestARefusedMessageNamesItsCauseAndStoresNothing(t *testing.T) {
	c := newRig(t).dial(nil)
	large := text(strings.Repeat("x", 101))
	c.refused(c.send("wide", batch(nil, text("small"), large)), "amqp:link:message-size-exceeded", "event 2", "max_size")
	c.refused(c.send("wide", batch(keyed(strings.Repeat("k", 10_000)), slices.Repeat([]*azure.Message{text("")}, 100)...)), "would grow")
	c.refused(c.send("nowhere", large), "amqp:not-found", "nowhere")
	c.refused(c.send("wide/Partitions/3", large), "argument-out-of-range", "0 to 2")
	c.refused(c.send(firstOfA, large), "amqp:not-found", "send to TOPIC")
	c.refused(c.send("wide/Publishers/van", batch(keyed("k"), text(""))), "amqp:not-allowed", "another key")
	c.refused(c.send("wide", &azure.Message{Annotations: keyed(7), Value: ""}), "amqp:invalid-field", "must be a string")
	c.refused(c.send("wide", &azure.Message{Format: 9, Value: ""}), "amqp:not-implemented")
	c.refused(c.send("wide", &azure.Message{Format: 0x80013700, Data: [][]byte{must(text("").MarshalBinary()), {1}}}), "amqp:decode-error", "event 2")
	c.refused(c.send("wide", &azure.Message{Value: "", ApplicationProperties: map[string]any{"weir-amqp-body": ""}}), "Weir's own")
	c.equal(len(c.stored("wide")), 0)
}

func TestExcessIsRefusedAsServerBusyAndTheRestIsMetered(t *testing.T) {
	c := newRig(t).dial(nil)
	c.access.Configure(access.Rules{Units: 1})
	many := make([]*azure.Message, 60_000)
	for i := range many {
		many[i] = text("1")
	}
	c.ok(c.send("a", batch(nil, many...)))
	c.refused(c.send("a", text("2")), "com.microsoft:server-busy", "try again in")
	c.equal(c.nextBody(c.receiver(firstOfA, nil)), "1")
	total := c.access.Usage().Total
	c.equal([]int64{total.In.Events, total.Throttled, min(total.Out.Events, 1)}, []int64{60_000, 1, 1})
}

func TestMessagesSentWithoutWaitingAreStoredInOrderBeforeTheLinkCloses(t *testing.T) {
	c := newRig(t).dial(nil)
	const count = 5000 // which takes several grants of credit
	s := must(c.session.NewSender(c.ctx, "a", &azure.SenderOptions{SettlementMode: azure.SenderSettleModeSettled.Ptr()}))
	for i := range count {
		c.ok(s.Send(c.ctx, text(fmt.Sprint(i)), nil))
	}
	c.ok(s.Close(c.ctx))
	events := c.stored("a")
	c.equal(len(events), count)
	for i, e := range events {
		c.equal(string(e.Body), fmt.Sprint(i))
	}
}

func BenchmarkBatchesOfAKilobyte(b *testing.B) {
	c := newRig(b).dial(nil)
	messages := make([]*azure.Message, 900)
	for i := range messages {
		messages[i] = &azure.Message{Data: [][]byte{noise()}, Properties: &azure.MessageProperties{MessageID: fmt.Sprint(i)}}
	}
	whole, s := batch(nil, messages...), must(c.session.NewSender(c.ctx, "a", nil))
	b.SetBytes(900 << 10)
	for b.Loop() {
		c.ok(s.Send(c.ctx, whole, nil))
	}
}

func noise() []byte {
	body := make([]byte, 1024)
	must(rand.Read(body))
	return body
}
