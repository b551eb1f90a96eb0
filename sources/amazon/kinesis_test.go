package amazon

import (
	"crypto/md5"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/weir/weir/internal/clients/awsclient"
	"github.com/weir/weir/internal/clients/awsclient/awstest"
	"github.com/weir/weir/internal/clients/message/messagetest"
	"github.com/weir/weir/internal/rig"
)

type shard struct {
	id, parent, adjacent string
	records              []string
	closed               bool
}

// stream lists one shard to an answer, and gives one record to a read.
type stream struct {
	*awstest.Service
	created int
	shards  []shard
	faults  []awstest.Fault // for the next reads
	seeks   []string
}

func serveStream(t *testing.T, shards ...shard) *stream {
	s := &stream{created: 1, shards: shards}
	s.Service = awstest.Serve(t, s.answer)
	return s
}

func (s *stream) answer(action string, r awstest.Request) any {
	switch action {
	case "DescribeStreamSummary":
		return awstest.Object{"StreamDescriptionSummary": awstest.Object{"StreamARN": "arn", "StreamCreationTimestamp": s.created, "RetentionPeriodHours": 24}}
	case "ListShards":
		if r.NextToken != "" && r.StreamName+r.StreamARN != "" {
			return awstest.Fault("InvalidArgumentException")
		}
		i, _ := strconv.Atoi(r.NextToken)
		listed := s.shards[i]
		answer := awstest.Object{"Shards": []awstest.Object{{"ShardId": listed.id, "ParentShardId": listed.parent, "AdjacentParentShardId": listed.adjacent}}}
		if i+1 < len(s.shards) {
			answer["NextToken"] = strconv.Itoa(i + 1)
		}
		return answer
	case "GetShardIterator":
		s.seeks = append(s.seeks, r.ShardIteratorType)
		return awstest.Object{"ShardIterator": r.ShardID + "/" + r.StartingSequenceNumber}
	}
	id, after, _ := strings.Cut(r.ShardIterator, "/")
	at := slices.IndexFunc(s.shards, func(s shard) bool { return s.id == id })
	read, _ := strconv.Atoi(after)
	switch {
	case at < 0:
		return awstest.Fault("ResourceNotFoundException")
	case len(s.faults) > 0:
		defer func() { s.faults = s.faults[1:] }()
		return s.faults[0]
	case read < len(s.shards[at].records):
		record := awstest.Object{"SequenceNumber": strconv.Itoa(read + 1), "PartitionKey": "k", "Data": []byte(s.shards[at].records[read])}
		return awstest.Object{"Records": []awstest.Object{record}, "NextShardIterator": fmt.Sprint(id, "/", read+1)}
	case s.shards[at].closed:
		return awstest.Object{}
	}
	return awstest.Object{"NextShardIterator": r.ShardIterator}
}

func (s *stream) read(t *testing.T, more string) *rig.Rig {
	return messagetest.Start(t, parts, "sources: {s: {to: in, "+s.Kinesis("poll: 200ms, "+more)+"}}", 0)
}

func TestAMergedShardWaitsForBothParentsThroughSetbacksAndFaults(t *testing.T) {
	s := serveStream(t,
		shard{id: "merged", parent: "empty", adjacent: "full", records: []string{"4", "5"}},
		shard{id: "empty", parent: "expired", closed: true},
		shard{id: "full", parent: "expired", records: []string{"1", "2", "3"}, closed: true},
	)
	r := s.read(t, "")
	messagetest.Await(t, r, "in", 1)
	s.Do(func() { s.faults = []awstest.Fault{expiredIterator, "KMSThrottlingException", "AccessDeniedException"} })
	messagetest.Await(t, r, "in", 2)
	messagetest.Shake(r, 1)
	messagetest.Same(t, "events", messagetest.Bodies(messagetest.Await(t, r, "in", 5)), []string{"1", "2", "3", "4", "5"})
}

func TestAShardThatExpiredUnfinishedIsCountedAndANewStreamIsReadWhole(t *testing.T) {
	s := serveStream(t, shard{id: "a", records: []string{"1"}})
	r := s.read(t, "")
	messagetest.Await(t, r, "in", 1)
	s.Do(func() { s.shards = []shard{{id: "b", parent: "a", records: []string{"2"}}} })
	messagetest.Await(t, r, "in", 2)
	messagetest.Same(t, "skipped", messagetest.Part(t, r, "s").Total.Skipped, 1)
	messagetest.Must(t, r.Stop())
	s.Do(func() { s.created, s.shards = 2, []shard{{id: "b", records: []string{"3", "4"}}} })
	r.Restart()
	messagetest.Same(t, "events", messagetest.Bodies(messagetest.Await(t, r, "in", 4)), []string{"1", "2", "3", "4"})
}

func TestAStreamNamedByItsARNIsListedToItsLastShard(t *testing.T) {
	s := serveStream(t, shard{id: "a"}, shard{id: "b"}, shard{id: "c"})
	account := awsclient.Account{Endpoint: s.URL, AccessKeyID: "id", SecretAccessKey: "key"}
	client, err := awsclient.Stream{Name: "arn:aws:kinesis:eu-west-1:123456789012:stream/clicks", Account: account}.Connect(t.Context())
	messagetest.Must(t, err)
	shards, err := listShards(t.Context(), client)
	messagetest.Must(t, err)
	messagetest.Same(t, "shards", len(shards), 3)
}

// LATEST would lose what arrives between a stop and the next start.
func TestStartLatestSeeksByTheTimeOfTheFirstStart(t *testing.T) {
	s := serveStream(t, shard{id: "a", records: []string{"1"}})
	messagetest.Await(t, s.read(t, "start: latest"), "in", 1)
	s.Do(func() { messagetest.Same(t, "seeks", s.seeks, []string{"AT_TIMESTAMP"}) })
}

// twoRecords has the keys a and b, a record "x" of the second with a tag, and a record "yz" of the first.
const twoRecords = "\x0a\x01a\x0a\x01b" + "\x1a\x0a\x08\x01\x1a\x01x\x22\x03\x0a\x01t" + "\x1a\x06\x08\x00\x1a\x02yz"

func aggregate(message string) []byte {
	sum := md5.Sum([]byte(message))
	return []byte(aggregateMagic + message + string(sum[:]))
}

func TestAnAggregatedRecordIsUnpackedAndALookalikeIsNot(t *testing.T) {
	var got []string
	for _, e := range eventsOf(types.Record{Data: aggregate(twoRecords)}, hashRange{}) {
		got = append(got, string(e.Key)+"="+string(e.Body))
	}
	messagetest.Same(t, "events", got, []string{"b=x", "a=yz"})
	for _, data := range [][]byte{[]byte(aggregateMagic), append(aggregate(twoRecords), 0), aggregate(twoRecords[3:]), aggregate(twoRecords[:9])} {
		messagetest.Same(t, "bodies", messagetest.Bodies(eventsOf(types.Record{Data: data}, hashRange{})), []string{string(data)})
	}
}

func FuzzEveryRecordGivesAnEvent(f *testing.F) {
	f.Add(twoRecords)
	f.Fuzz(func(t *testing.T, message string) {
		if events := eventsOf(types.Record{Data: aggregate(message)}, hashRange{}); len(events) == 0 || len(events) > max(1, len(message)) {
			t.Errorf("%d events", len(events))
		}
	})
}
