package brokers

import (
	"crypto/md5"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func startKinesalite(t *testing.T, dir, port string) *harness.Process {
	const script = `require(process.argv[1])({path: process.argv[2], createStreamMs: 0, updateStreamMs: 0}).listen(process.argv[3], "127.0.0.1")`
	module := harness.Installed(t, "kinesalite", "node_modules/kinesalite")
	server := harness.Launch(t, exec.Command(harness.Need(t, "node"), "-e", script, module, dir, port))
	awaitPort(t, server, "127.0.0.1:"+port)
	return server
}

// changeStream takes an action on the stream "clicks", and waits for it to have effect.
func (a amazon) changeStream(t *testing.T, action string, arguments object) {
	arguments["StreamName"] = "clicks"
	a.call(t, "kinesis."+action, arguments, nil)
	harness.Eventually(t, func() error {
		var got struct{ StreamDescriptionSummary struct{ StreamStatus string } }
		a.call(t, "kinesis.DescribeStreamSummary", object{"StreamName": "clicks"}, &got)
		if got.StreamDescriptionSummary.StreamStatus != "ACTIVE" {
			return fmt.Errorf("the stream is %v", got)
		}
		return nil
	})
}

// kinesalite keeps its data over a restart, and closes shards as Kinesis does.
func TestKinesisIsReadOnceAndInOrderThroughReshardingKillsAndARestart(t *testing.T) {
	dir, port := t.TempDir(), harness.FreePort(t)
	stream, at := amazon("127.0.0.1:"+port), "127.0.0.1:"+port
	made := 0
	change := func(action string, arguments object) { stream.changeStream(t, action, arguments) }
	put := func() {
		var records []object
		for range 300 {
			records = append(records, object{"PartitionKey": fmt.Sprint(made % 23), "Data": fmt.Appendf(nil, `{"n":%d,"k":%d}`, made, made%23)})
			made++
		}
		stream.call(t, "kinesis.PutRecords", object{"StreamName": "clicks", "Records": records}, nil)
	}
	split := func(shard int) {
		change("SplitShard", object{"ShardToSplit": fmt.Sprintf("shardId-%012d", shard), "NewStartingHashKey": "170141183460469231731687303715884105728"})
	}

	server := startKinesalite(t, dir, port)
	change("CreateStream", object{"ShardCount": 1})
	put()
	split(0)
	put()
	file := "sources: {clicks: {to: in, " + kinesisAt(at, "clicks") + "}}"
	h := newHub(t).start(file)
	h.awaitEvents("in", 1)
	put()
	h.Kill()
	change("MergeShards", object{"ShardToMerge": "shardId-000000000001", "AdjacentShardToMerge": "shardId-000000000002"})
	put()
	h.start(file)
	h.awaitEvents("in", made)

	server.Kill()
	h.await(troubled("refused"), "clicks")
	startKinesalite(t, dir, port)
	put()
	split(3)
	put()
	h.awaitEvents("in", made)
	exactlyOnce.check(t, "in", h.bodies("in"), made)
	h.await(caughtUp, "clicks")
}

// Of two shards, the MD5 of the keys "a" and "c" falls in the first, and that of "b" in the second.
func TestKinesisRecordsThatTheProducerLibrarySendsAgainComeOnce(t *testing.T) {
	port := harness.FreePort(t)
	stream := amazon("127.0.0.1:" + port)
	startKinesalite(t, t.TempDir(), port)
	stream.changeStream(t, "CreateStream", object{"ShardCount": 2})
	put := func(key string, data []byte) {
		stream.call(t, "kinesis.PutRecord", object{"StreamName": "clicks", "PartitionKey": key, "Data": data}, nil)
	}
	field := func(number byte, value string) string { return string([]byte{number<<3 | 2, byte(len(value))}) + value }
	const ofC, ofB, withHashKey = "\x08\x00", "\x08\x01", "\x10\x00"
	aggregate := func(records ...string) []byte {
		message := field(1, "c") + field(1, "b") + field(2, "7")
		for _, record := range records {
			message += field(3, record)
		}
		return fmt.Appendf(nil, "\xf3\x89\x9a\xc2%s%s", message, md5.Sum([]byte(message)))
	}
	put("a", aggregate(ofC+field(3, "1"), ofB+field(3, "2"), ofB+withHashKey+field(3, "3")))
	put("b", []byte("2"))
	put("c", aggregate(ofC+field(3, "4"), ofB+field(3, "5"))) // by another producer, which sends nothing again
	put("a", []byte("6"))
	put("b", []byte("7"))

	h := newHub(t).start("sources: {clicks: {to: in, " + kinesisAt(string(stream), "clicks") + "}}")
	h.awaitBodies("in", "6", "7")
	same(t, "events", slices.Sorted(slices.Values(h.bodies("in"))), []string{"1", "2", "3", "4", "5", "6", "7"})
}
