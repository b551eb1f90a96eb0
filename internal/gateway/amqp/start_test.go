package amqp

import (
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
)

func FuzzSelectorsAndAddresses(f *testing.F) {
	f.Add("amqp.annotation.x-opt-offset >= '15'", int64(15))
	f.Add("amqp.annotation.x-opt-enqueued-time > '9223372036854775807'", int64(1))
	f.Add("amqps://host/a/ConsumerGroups/$Default/Partitions/0", int64(2))
	f.Fuzz(func(t *testing.T, text string, offset int64) {
		if start, err := parseSelector(text); err != nil && !reflect.DeepEqual(start, hub.Start{}) {
			t.Errorf("%q is refused, and gives %v", text, start)
		}
		start, err := parseSelector(annotationOffset + " >= '" + strconv.FormatInt(offset, 10) + "'")
		if err != nil || offset > 0 && !reflect.DeepEqual(start, hub.AtOffset(offset)) {
			t.Errorf("offset %d gives %v, %v", offset, start, err)
		}
		at := parseAddress(text)
		if again := parseAddress(at.String()); !slices.Equal(at, again) {
			t.Errorf("%q is %q, and then %q", text, at, again)
		}
		if n, err := parsePartition(log.Topic{TopicConfig: log.TopicConfig{Partitions: 3}}, text); err == nil && (n < 0 || n > 2) {
			t.Errorf("%q is partition %d of 3", text, n)
		}
	})
}
