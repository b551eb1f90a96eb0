package kafkalog_test

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/log"
)

func TestAHeldTopicStaysHeldWhenAnotherProcessStarts(t *testing.T) {
	r := newRig(t)
	config := log.TopicConfig{Name: "b", Partitions: 1, Retention: time.Hour}
	hasRetention := func(want time.Duration) {
		t.Helper()
		r.until("the retention is "+want.String(), func() bool { return must(r.open().Topic("b")).Retention == want })
	}
	first := r.open()
	r.is(first.Declare(config), nil)
	stranger := r.open(func(o *kafkalog.Options) { o.Namespace = "other" })
	r.is(stranger.Declare(config), nil)
	r.is(stranger.Hold(t.Context(), "b", []byte("job")), nil)
	hasRetention(time.Hour)

	r.is(first.Hold(t.Context(), "b", []byte("job")), nil)
	hasRetention(0)
	second := r.open()
	r.is(second.Declare(config), nil)
	hasRetention(0)
	r.is(second.Hold(t.Context(), "b", nil), nil)
	hasRetention(time.Hour)
}

func TestAFormerLookupTableGetsNoDefaultRetention(t *testing.T) {
	r := newRig(t)
	declare := func(c log.TopicConfig, want time.Duration) {
		t.Helper()
		c.Name, c.Partitions = "b", 1
		l := r.open()
		r.is(l.Declare(c), nil)
		r.equal(must(l.Topic("b")).Retention, want)
		r.until("the brokers agree", func() bool { return must(r.open().Topic("b")).Retention == want })
	}
	byDefault := log.TopicConfig{Retention: time.Hour, RetentionIsDefault: true}
	declare(log.TopicConfig{LookedUpBy: []string{"a"}}, 0)
	declare(byDefault, 0)
	declare(byDefault, 0)
	declare(log.TopicConfig{Retention: time.Minute}, time.Minute)
	declare(byDefault, time.Hour)
}
