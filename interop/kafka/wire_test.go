package kafka

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/interop/internal/harness"
)

// connection sends requests as they are, with no client's logic in between.
type connection struct {
	t    *testing.T
	conn net.Conn
}

func dial(t *testing.T, addr string) connection {
	conn, err := net.Dial("tcp", addr)
	harness.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return connection{t, conn}
}

// send gives the function that waits for the response.
func (c connection) send(request kmsg.Request) func() kmsg.Response {
	harness.Must(c.t, c.conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err := c.conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("script")).AppendRequest(nil, request, 1))
	harness.Must(c.t, err)
	return func() kmsg.Response {
		var size uint32
		if err := binary.Read(c.conn, binary.BigEndian, &size); err != nil {
			c.t.Fatalf("no answer to %s %+v: %v", kmsg.NameForKey(request.Key()), request, err)
		}
		frame := make([]byte, size)
		_, err := io.ReadFull(c.conn, frame)
		harness.Must(c.t, err)
		body, response := kbin.Reader{Src: frame[4:]}, request.ResponseKind()
		if response.IsFlexible() {
			kmsg.SkipTags(&body)
		}
		harness.Must(c.t, response.ReadFrom(body.Src))
		return response
	}
}

// describe gives a response as text: every field, but for those that name a
// broker or a producer, or that Kafka leaves to each broker's choice.
func describe(t *testing.T, response kmsg.Response) string {
	text, err := json.Marshal(response)
	harness.Must(t, err)
	var tree any
	harness.Must(t, json.Unmarshal(text, &tree))
	return describeValue(t, tree)
}

func describeValue(t *testing.T, value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return ""
	case []any:
		for _, item := range value {
			parts = append(parts, describeValue(t, item))
		}
		slices.Sort(parts)
		return strings.Join(parts, "")
	case map[string]any:
		if value["BaseOffset"] == -1.0 {
			delete(value, "LogStartOffset") // with a refused batch, Kafka gives it or not by which of its checks refused
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			switch name {
			case "Version", "UnknownTags", "ErrorMessage", "TopicID", "ClusterID", "Brokers", "ControllerID", "NodeID", "Host", "Port",
				"Leader", "Replicas", "ISR", "CurrentLeader", "ProducerID", "MemberID", "LeaderID", "ClientHost":
			case "LogAppendTime": // the protocol says -1, but for a repeated batch Kafka gives the batch's own time
			case "RecordBatches":
				parts = append(parts, describeBatches(t, value[name]))
			default:
				parts = append(parts, name+"="+describeValue(t, value[name]))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(value)
}

const (
	transactionalBatch = 1 << 4
	controlBatch       = 1 << 5
	scriptTime         = 1_700_000_000_000 // in milliseconds: the times of records count from here
)

// writer is a producer's identity.
type writer struct {
	name  *string // the transactional id
	id    int64
	epoch int16
}

// batch encodes a record for each value, with a key and headers.
// The values "keyless" and "null" stand for records that lack those, or a value.
func (w writer) batch(sequence int32, at int64, values ...string) []byte {
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: w.id, ProducerEpoch: w.epoch, FirstSequence: sequence,
		NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values) - 1), FirstTimestamp: at, MaxTimestamp: at + int64(len(values)-1),
	}
	if w.name != nil {
		b.Attributes = transactionalBatch
	}
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Value: []byte(value)}
		if value != "keyless" {
			record.Key, record.Headers = []byte{0xff, byte(i)}, []kmsg.Header{{Key: "h", Value: []byte{0}}, {Key: "h"}}
		}
		if value == "null" {
			record.Value = nil
		}
		record.Length = int32(len(record.AppendTo(nil)) - 1) // less the byte of a zero length
		b.Records = record.AppendTo(b.Records)
	}
	const lengthAt, crcAt = 8, 17
	raw := b.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-lengthAt-4))
	binary.BigEndian.PutUint32(raw[crcAt:], crc32.Checksum(raw[crcAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

// describeBatches takes the bytes as encoding/json gives them.
func describeBatches(t *testing.T, encoded any) string {
	text, _ := encoded.(string)
	raw, err := base64.StdEncoding.DecodeString(text)
	harness.Must(t, err)
	var out strings.Builder
	for len(raw) > 0 {
		var b kmsg.RecordBatch
		if b.ReadFrom(raw) != nil {
			break // a broker may cut the last batch short
		}
		raw = raw[12+b.Length:]
		fmt.Fprintf(&out, "batch(offset=%d attributes=%d epoch=%d sequence=%d", b.FirstOffset, b.Attributes, b.ProducerEpoch, b.FirstSequence)
		if b.Attributes&controlBatch != 0 {
			var marker kmsg.Record
			harness.Must(t, marker.ReadFrom(b.Records))
			fmt.Fprintf(&out, " marker=%x)", marker.Key)
		} else {
			fmt.Fprintf(&out, " time=%d crc-of-records=%x)", b.FirstTimestamp-scriptTime, crc32.ChecksumIEEE(b.Records))
		}
	}
	return out.String()
}
