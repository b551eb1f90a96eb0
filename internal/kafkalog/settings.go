package kafkalog

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/log"
)

// The topic configs that Weir reads and keeps up to date.
const (
	cleanupPolicy  = "cleanup.policy"
	retentionMs    = "retention.ms"
	retentionBytes = "retention.bytes"
	maxMessage     = "max.message.bytes"
	compactionLag  = "min.compaction.lag.ms"
)

func settingNames() []string {
	return []string{cleanupPolicy, retentionMs, retentionBytes, maxMessage, compactionLag}
}

const (
	defaultBatch = 1 << 20 // which Kafka allows unless it is told otherwise
	hiddenEvent  = 8 << 20
	smallSegment = 16 << 20 // Kafka compacts only the segments that are full
	forever      = 100 * 365 * 24 * time.Hour
)

// settings is some of a topic's configs, as Kafka writes them.
type settings map[string]string

func (s settings) number(name string) int64 {
	n, _ := strconv.ParseInt(s[name], 10, 64)
	return n
}

func (s settings) set(name string, n int64) { s[name] = strconv.FormatInt(n, 10) }

// settingsOf gives what a topic needs. Versions is how long compaction must keep each version of a key.
func settingsOf(c log.TopicConfig, versions time.Duration) settings {
	s := settings{cleanupPolicy: "delete", retentionMs: "-1", retentionBytes: "-1"}
	if c.Retention > 0 {
		s.set(retentionMs, max(c.Retention.Milliseconds(), 1))
	}
	if c.RetentionSize > 0 {
		s.set(retentionBytes, max(c.RetentionSize/int64(c.Partitions), 1))
	}
	if c.Compact {
		s[cleanupPolicy] = "compact"
		if c.Retention > 0 || c.RetentionSize > 0 {
			s[cleanupPolicy] = "compact,delete"
		}
		s.set(compactionLag, versions.Milliseconds())
	}
	size := max(cmp.Or(c.MaxSize, hiddenEvent), defaultBatch)
	if isHidden(c.Name) {
		size = max(size, hiddenEvent)
	}
	s.set(maxMessage, int64(min(size, kafkaclient.MaxEventSize)+kafkaclient.Framing))
	return s
}

// describe is the reverse of settingsOf.
func (s settings) describe(c *log.TopicConfig) {
	c.Compact = strings.Contains(s[cleanupPolicy], "compact")
	c.MaxSize = max(s.batchLimit()-kafkaclient.Framing, s.batchLimit()/2)
	if !strings.Contains(s[cleanupPolicy], "delete") {
		return
	}
	if ms := s.number(retentionMs); ms > 0 && ms < forever.Milliseconds() {
		c.Retention = time.Duration(ms) * time.Millisecond
	}
	if size := s.number(retentionBytes); size > 0 && size < math.MaxInt32<<20 {
		c.RetentionSize = size * int64(c.Partitions)
	}
}

func (s settings) batchLimit() int {
	const smallest = 512 // that the client accepts
	limit := cmp.Or(s.number(maxMessage), defaultBatch)
	return int(min(max(limit, smallest), kafkaclient.MaxEventSize+kafkaclient.Framing))
}

func (l *Log) batchLimit(kafka string) int32 {
	l.topicsMu.Lock()
	defer l.topicsMu.Unlock()
	for _, t := range l.topics {
		if t.kafka == kafka {
			return int32(t.settings.batchLimit())
		}
	}
	return defaultBatch
}

// shortfall names the settings by which a topic would lose or refuse what one with the wanted settings keeps.
func (s settings) shortfall(wanted settings) (names []string) {
	var actual, should log.TopicConfig
	actual.Partitions, should.Partitions = 1, 1
	s.describe(&actual)
	wanted.describe(&should)
	less := func(actual, should int64) bool { return actual > 0 && (should == 0 || actual < should) }
	for i, short := range []bool{
		actual.Compact != should.Compact,
		less(int64(actual.Retention), int64(should.Retention)),
		less(actual.RetentionSize, should.RetentionSize),
		s.batchLimit() < should.MaxSize,
		actual.Compact && s.number(compactionLag) < wanted.number(compactionLag),
	} {
		if short {
			names = append(names, settingNames()[i])
		}
	}
	return names
}
