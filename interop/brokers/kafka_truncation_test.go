package brokers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// The broker loses the ends of its logs, as in a power cut, and comes back as a new leader.
func TestTheKafkaSourceReadsWhatTookThePlaceOfTruncatedRecords(t *testing.T) {
	k := startKafka(t)
	written := map[string][]string{ // after the loss of 2, 3 and 4
		"longer":  {"5", "6", "7", "8"},
		"shorter": {"5", "6"},
		"whole":   {"5"}, // loses nothing
	}
	segment := func(topic string) string {
		return filepath.Join(k.arguments[0], "data", topic+"-0", "00000000000000000000.log")
	}
	file, kept := "sources:\n", map[string]int64{}
	for topic := range written {
		k.createTopic(t, topic, 1, nil)
		k.produce(t, topic, 0, "1")
		info, err := os.Stat(segment(topic))
		harness.Must(t, err)
		kept[topic] = info.Size()
		k.produce(t, topic, 0, "2", "3", "4")
		file += fmt.Sprintf("  from-%s: {to: %[1]s, kafka: {brokers: '%s', topics: %[1]s}}\n", topic, k.open)
	}
	stopped, running := newHub(t).start(file), newHub(t).start(file)
	for topic := range written {
		stopped.awaitEvents(topic, 4)
		running.awaitEvents(topic, 4)
	}
	stopped.Stop(t)

	k.process.Kill()
	for _, topic := range []string{"longer", "shorter"} {
		harness.Must(t, os.Truncate(segment(topic), kept[topic]))
	}
	k.start(t)
	for topic, values := range written {
		k.produce(t, topic, 0, values...)
	}
	stopped.start(file)
	for _, h := range []hub{stopped, running} {
		for topic, values := range written {
			h.await(troubleFree, "from-"+topic)
			h.awaitBodies(topic, values[len(values)-1])
			same(t, topic, h.bodies(topic), append([]string{"1", "2", "3", "4"}, values...))
		}
		same(t, "warnings", strings.Count(strings.Join(h.Log.Whole(), "\n"), "lost records that were read"), 2)
	}
}
