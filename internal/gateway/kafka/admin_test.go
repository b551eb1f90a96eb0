package kafka_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/log"
)

func TestConfigsSetATopicsRules(t *testing.T) {
	r := newRig(t)
	admin := kadm.NewClient(r.client())
	must(admin.CreateTopic(r.ctx, 2, -1, map[string]*string{
		"retention.ms": new("60000"), "retention.bytes": new("1000"), "segment.bytes": new("52428800"), "message.timestamp.type": new("LogAppendTime"),
	}, "made"))
	altered := must(admin.AlterTopicConfigs(r.ctx, []kadm.AlterConfig{
		{Op: kadm.AppendConfig, Name: "cleanup.policy", Value: new("compact")}, {Name: "max.message.bytes", Value: new("5")},
	}, "made"))
	r.ok(altered[0].Err)
	r.restart()
	made := must(r.Topic("made"))
	r.equal([]any{made.Retention, made.RetentionSize, made.Compact}, []any{time.Minute, int64(2000), true})

	configs := map[string]string{}
	for _, resource := range must(admin.DescribeTopicConfigs(r.ctx, "made", "wide")) {
		for _, config := range resource.Configs {
			configs[resource.Name+" "+config.Key] = config.MaybeValue()
		}
	}
	r.equal([]string{configs["made segment.bytes"], configs["made cleanup.policy"], configs["wide retention.ms"]}, []string{"52428800", "delete,compact", "-1"})

	c := r.client(kgo.DefaultProduceTopic("made"))
	r.ok(c.ProduceSync(r.ctx, &kgo.Record{Key: []byte("k"), Timestamp: time.UnixMilli(1)}).FirstErr())
	r.equal(r.poll(r.client(kgo.ConsumeTopics("made")), 1)[0].Timestamp.UnixMilli(), log.Millis(drain(r.reader("made"))[0].Arrived))
	r.is(r.send(c, "k=large"), kerr.MessageTooLarge)
	must(admin.DeleteTopic(r.ctx, "made"))
	r.is(errorOf(r.Topic("made")), log.ErrNoTopic)
}

func TestAdministrationSaysWhyItRefuses(t *testing.T) {
	r := newRig(t)
	r.ok(r.Declare(log.TopicConfig{Name: log.InternalPrefix + "own", Partitions: 1}))
	admin := kadm.NewClient(r.client())
	r.is(errorOf(admin.CreateTopic(r.ctx, 1, 1, nil, "WIDE")), kerr.TopicAlreadyExists)
	r.is(errorOf(admin.CreateTopic(r.ctx, 1, 1, nil, "a/b")), kerr.InvalidTopicException)
	r.is(errorOf(admin.CreateTopic(r.ctx, 1, 1, nil, "__Weir.x")), kerr.InvalidTopicException)
	r.is(errorOf(admin.CreateTopic(r.ctx, 5000, 1, nil, "b")), kerr.InvalidPartitions)
	r.is(errorOf(admin.CreateTopic(r.ctx, 1, 3, nil, "b")), kerr.InvalidReplicationFactor)
	r.is(errorOf(admin.CreateTopic(r.ctx, 1, 1, map[string]*string{"retention.ms": new("1d")}, "b")), kerr.InvalidConfig)
	r.is(errorOf(admin.CreateTopic(r.ctx, 1, 1, map[string]*string{"retension.ms": new("1")}, "b")), kerr.InvalidConfig)
	r.is(errorOf(admin.DeleteTopic(r.ctx, "a")), kerr.PolicyViolation)
	r.is(errorOf(admin.DeleteTopic(r.ctx, log.InternalPrefix+"own")), kerr.UnknownTopicOrPartition)
	r.is(must(admin.CreatePartitions(r.ctx, 1, "wide")).Error(), kerr.InvalidPartitions)
	r.ok(r.send(r.client(kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("auto")), "x"))
	r.equal(must(admin.ListTopics(r.ctx)).Names(), []string{"a", "auto", "wide"})
}
