package kafka

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func TestKafkasToolsAdministerTopicsAndGroups(t *testing.T) {
	t.Parallel()
	harness.Installed(t, "kafka", "jars")
	b := startBroker(t)
	// tool looks for each of wants in what is printed, however that is spaced.
	tool := func(command string, wants ...string) {
		t.Helper()
		args := strings.Fields(command)
		printed := strings.Join(harness.Run(t, kafkaTool(t, b.addr, args[0], args[1:]...)), "\n")
		for _, want := range wants {
			if !strings.Contains(strings.Join(strings.Fields(printed), " "), want) {
				t.Errorf("%s does not print %q:\n%s", command, want, printed)
			}
		}
	}
	const groups = "consumer.group.ConsumerGroupCommand --group readers "

	tool("TopicCommand --create --topic events --partitions 1 --config retention.ms=3600000", "Created topic events")
	franzGo(t).produce(t, b, "lz4", []string{"a:1", "b:2", "c:3", "d:4", "e:5"})
	tool("TopicCommand --describe --topic events", "PartitionCount: 1", "retention.ms=3600000")

	tool(groups+"--reset-offsets --topic events --to-offset 3 --execute", "readers events 0 3")
	tool(groups+"--describe", "readers events 0 3 5 2")
	tool(groups+"--delete", "was successful")

	cut := filepath.Join(t.TempDir(), "cut.json")
	harness.Must(t, os.WriteFile(cut, []byte(`{"version": 1, "partitions": [{"topic": "events", "partition": 0, "offset": 2}]}`), 0o600))
	tool("DeleteRecordsCommand --offset-json-file "+cut, "low_watermark: 2")
	tool("GetOffsetShell --topic events --time earliest", "events:0:2")

	tool("TopicCommand --delete --topic events")
	topics, err := b.admin.ListTopics(t.Context())
	harness.Must(t, err)
	if topics.Has("events") {
		t.Error("the deleted topic is still listed")
	}
}
