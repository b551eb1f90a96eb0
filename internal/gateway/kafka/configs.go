package kafka

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/log"
)

// The topic configs that have an effect.
const (
	cleanupPolicy  = "cleanup.policy"
	retentionMs    = "retention.ms"
	retentionBytes = "retention.bytes"
	maxMessage     = "max.message.bytes"
	timestampType  = "message.timestamp.type"
	appendTime     = "LogAppendTime"
)

const (
	maxConfigLength = 1024
	forever         = "9223372036854775807"
)

// defaults has every topic config that Kafka knows. Applications set the others
// as a matter of course, so those are checked and remembered, and do nothing.
var defaults = map[string]string{
	cleanupPolicy: "delete", retentionMs: "604800000", retentionBytes: "-1", maxMessage: "1048576",
	timestampType: "CreateTime",

	"compression.type": "producer", "compression.gzip.level": "-1", "compression.lz4.level": "9", "compression.zstd.level": "3",
	"delete.retention.ms": "86400000", "min.compaction.lag.ms": "0", "max.compaction.lag.ms": forever, "min.cleanable.dirty.ratio": "0.5",
	"flush.messages": "1", "flush.ms": "0", "file.delete.delay.ms": "60000", "index.interval.bytes": "4096", "preallocate": "false",
	"segment.bytes": "1073741824", "segment.ms": "604800000", "segment.jitter.ms": "0", "segment.index.bytes": "10485760",
	"min.insync.replicas": "1", "unclean.leader.election.enable": "false",
	"leader.replication.throttled.replicas": "", "follower.replication.throttled.replicas": "",
	"message.timestamp.before.max.ms": forever, "message.timestamp.after.max.ms": forever, "message.timestamp.difference.max.ms": forever,
	"message.downconversion.enable": "false", "remote.storage.enable": "false", "local.retention.ms": "-2", "local.retention.bytes": "-2",
}

// topicConfigs is the configs of a topic that are not left to their defaults.
type topicConfigs map[string]string

func (g topicConfigs) get(name string) string {
	if value, set := g[name]; set {
		return value
	}
	return defaults[name]
}

func (g topicConfigs) number(name string) int64 {
	n, _ := strconv.ParseInt(g.get(name), 10, 64)
	return n
}

func list(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
}

func checkConfig(name, value string) error {
	usual, known := defaults[name]
	if !known {
		return refuse(kerr.InvalidConfig, "there is no topic config %q", name)
	}
	n, notWhole := strconv.ParseInt(value, 10, 64)
	_, usuallyNotWhole := strconv.ParseInt(usual, 10, 64)
	valid := len(value) <= maxConfigLength && (notWhole == nil || usuallyNotWhole != nil)
	switch name {
	case cleanupPolicy:
		valid = valid && !slices.ContainsFunc(list(value), func(p string) bool { return p != "compact" && p != "delete" })
	case timestampType:
		valid = value == usual || value == appendTime
	case retentionMs:
		valid = valid && n >= -1
	case maxMessage:
		valid = valid && n > 0 && n <= math.MaxInt32
	}
	if !valid {
		return refuse(kerr.InvalidConfig, "%.100q is not a value for %s, whose default is %q", value, name, usual)
	}
	return nil
}

// configure sets a topic to the given configs, and to the defaults of the rest.
func configure(t *log.TopicConfig, g topicConfigs) error {
	for _, name := range slices.Sorted(maps.Keys(g)) {
		if err := checkConfig(name, g[name]); err != nil {
			return err
		}
	}
	policies := list(g.get(cleanupPolicy))
	t.Kafka = g
	t.MaxSize = int(g.number(maxMessage))
	t.Compact = slices.Contains(policies, "compact")
	t.Retention, t.RetentionSize = 0, 0
	if !slices.Contains(policies, "delete") {
		return nil
	}
	if ms := g.number(retentionMs); ms >= 0 && ms < math.MaxInt64/int64(time.Millisecond) {
		t.Retention = time.Duration(max(ms, 1)) * time.Millisecond
	}
	if size := g.number(retentionBytes); size >= 0 && size < math.MaxInt64/log.MaxPartitions {
		t.RetentionSize = max(size*int64(t.Partitions), 1) // Kafka's is for each partition
	}
	return nil
}

// configsOf is the reverse of configure, also for a topic that has come from elsewhere. The caller may change it.
func configsOf(t log.TopicConfig) topicConfigs {
	if len(t.Kafka) > 0 {
		return maps.Clone(t.Kafka)
	}
	g := topicConfigs{retentionMs: "-1", maxMessage: strconv.Itoa(cmp.Or(t.MaxSize, MaxProduceSize))}
	if t.Retention > 0 {
		g[retentionMs] = strconv.FormatInt(t.Retention.Milliseconds(), 10)
	}
	if t.RetentionSize > 0 {
		g[retentionBytes] = strconv.FormatInt(t.RetentionSize/int64(t.Partitions), 10)
	}
	if t.Compact && t.Retention == 0 && t.RetentionSize == 0 {
		g[cleanupPolicy] = "compact"
	} else if t.Compact {
		g[cleanupPolicy] = "compact,delete"
	}
	maps.DeleteFunc(g, func(name, value string) bool { return value == defaults[name] })
	return g
}

// setting is a config as it is described.
type setting struct {
	name, value string
	source      kmsg.ConfigSource
}

func settingsOf(t log.TopicConfig) (all []setting) {
	g := configsOf(t)
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		s := setting{name, g.get(name), kmsg.ConfigSourceDefaultConfig}
		if _, set := g[name]; set {
			s.source = kmsg.ConfigSourceDynamicTopicConfig
		}
		all = append(all, s)
	}
	return all
}

// reconfigure changes the configs of a topic. Nothing else has any that can change.
func (c *conn) reconfigure(kind kmsg.ConfigResourceType, name string, dryRun bool, change func(topicConfigs) error) error {
	if kind != kmsg.ConfigResourceTypeTopic {
		return refuse(kerr.InvalidRequest, "only topics have configs that can be changed")
	}
	t, err := c.changeableTopic(name)
	if err != nil {
		return err
	}
	apply := func(config *log.TopicConfig) error {
		g := configsOf(*config)
		if err := change(g); err != nil {
			return err
		}
		return configure(config, g)
	}
	if dryRun {
		return apply(&t.TopicConfig)
	}
	return c.namespace.Log.AlterTopic(t.Name, apply)
}
