package kafka

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/interop/internal/harness"
)

// script sends requests to one broker, and writes down its answers.
type script struct {
	connection
	addr    string
	answers []string
}

// notYet matches the codes for a leader or coordinator that is still loading,
// and for a transaction that is still ending. Kafka answers so now and then.
var notYet = regexp.MustCompile(`ErrorCode=(5|6|14|15|16|51)\b`)

// until repeats a request until the answer has that text.
func (s *script) until(text string, request kmsg.Request) (response kmsg.Response) {
	harness.Eventually(s.t, func() error {
		response = s.send(request)()
		if answer := describe(s.t, response); notYet.MatchString(answer) || !strings.Contains(answer, text) {
			return errors.New(answer)
		}
		return nil
	})
	return response
}

func (s *script) ask(request kmsg.Request) kmsg.Response { return s.note(s.until("", request)) }

// note names the answer by the line of the script that asked.
func (s *script) note(response kmsg.Response) kmsg.Response {
	for depth := 1; ; depth++ {
		if _, file, line, ok := runtime.Caller(depth); !ok || filepath.Base(file) == "script_test.go" {
			s.answers = append(s.answers, fmt.Sprintf("line %d, %s: %s", line, kmsg.NameForKey(response.Key()), describe(s.t, response)))
			return response
		}
	}
}

// createTopic uses the last version whose answer leaves out the broker's default settings.
func createTopic(name string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return &kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{t}}
}

// create waits until the topic can be used, which in Kafka is after the answer.
func (s *script) create(name string, partitions int32, settings ...string) {
	s.ask(createTopic(name, partitions, settings...))
	for partition := range partitions {
		s.until("ErrorCode=0", listOffsets(name, partition, latest, uncommitted))
	}
}

func deleteTopic(name string) kmsg.Request {
	return &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 60_000, TopicNames: []string{name}}
}

func metadata(name string) kmsg.Request {
	return &kmsg.MetadataRequest{Version: 9, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}
}

func describeSetting(name, key string) kmsg.Request {
	return &kmsg.DescribeConfigsRequest{Version: 2, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: []string{key}},
	}}
}

func alterSetting(name, key, value string) kmsg.Request {
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}}
}

func deleteRecords(name string, before int64) kmsg.Request {
	return &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: 60_000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: before}}},
	}}
}

func produce(name string, partition int32, batch []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}}},
	}}
}

func (w writer) produce(name string, sequence int32, values ...string) kmsg.Request {
	request := produce(name, 0, w.batch(sequence, scriptTime, values...))
	request.TransactionID = w.name
	return request
}

const (
	uncommitted, committed   = 0, 1
	latest, earliest, newest = -1, -2, -3
)

func fetch(name string, partition int32, offset int64, isolation int8) *kmsg.FetchRequest {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.IsolationLevel = 12, isolation
	request.Topics = []kmsg.FetchRequestTopic{{Topic: name, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return request
}

func listOffsets(name string, partition int32, at int64, isolation int8) kmsg.Request {
	return &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, IsolationLevel: isolation, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: at}}},
	}}
}

// seat is what a member of a group says of itself.
type seat struct {
	group, id  string
	generation int32
	instance   *string
}

func (m seat) join(protocol string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 7, Group: m.group, MemberID: m.id, InstanceID: m.instance, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "script", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: protocol, Metadata: []byte("wishes")}},
	}
}

// joined is the seat that an answer to JoinGroup gives.
func (m seat) joined(response kmsg.Response) seat {
	answer := response.(*kmsg.JoinGroupResponse)
	return seat{m.group, answer.MemberID, answer.Generation, m.instance}
}

func (m seat) sync(members ...seat) kmsg.Request {
	request := &kmsg.SyncGroupRequest{Version: 5, Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
		ProtocolType: new("script"), Protocol: new("even")}
	for i, member := range members {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: member.id, MemberAssignment: []byte{byte(i)}})
	}
	return request
}

func (m seat) heartbeat() kmsg.Request {
	return &kmsg.HeartbeatRequest{Version: 4, Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
}

func (m seat) leave() kmsg.Request {
	return &kmsg.LeaveGroupRequest{Version: 4, Group: m.group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
}

func (m seat) commit(name string, partition int32, offset int64, note string) kmsg.Request {
	return &kmsg.OffsetCommitRequest{Version: 8, Group: m.group, Generation: m.generation, MemberID: m.id, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1, Metadata: &note}}},
	}}
}

func fetchOffset(group, name string) kmsg.Request {
	return &kmsg.OffsetFetchRequest{Version: 7, Group: group, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: name, Partitions: []int32{0}}}}
}

func (m seat) describeGroup() kmsg.Request {
	return &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{m.group}}
}

func (m seat) deleteGroup() kmsg.Request {
	return &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{m.group}}
}

func initProducer(name *string, timeoutMillis int32) kmsg.Request {
	return &kmsg.InitProducerIDRequest{Version: 4, TransactionalID: name, TransactionTimeoutMillis: timeoutMillis, ProducerID: -1, ProducerEpoch: -1}
}

func (s *script) newWriter(name *string) writer {
	answer := s.ask(initProducer(name, 60_000)).(*kmsg.InitProducerIDResponse)
	return writer{name, answer.ProducerID, answer.ProducerEpoch}
}

func (w writer) addPartition(name string) kmsg.Request {
	return &kmsg.AddPartitionsToTxnRequest{Version: 3, TransactionalID: *w.name, ProducerID: w.id, ProducerEpoch: w.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: name, Partitions: []int32{0}}}}
}

func (w writer) addGroup(group string) kmsg.Request {
	return &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: *w.name, ProducerID: w.id, ProducerEpoch: w.epoch, Group: group}
}

func (w writer) commit(group, name string, offset int64) kmsg.Request {
	return &kmsg.TxnOffsetCommitRequest{Version: 3, TransactionalID: *w.name, ProducerID: w.id, ProducerEpoch: w.epoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}}}
}

func (w writer) end(commit bool) kmsg.Request {
	return &kmsg.EndTxnRequest{Version: 3, TransactionalID: *w.name, ProducerID: w.id, ProducerEpoch: w.epoch, Commit: commit}
}
