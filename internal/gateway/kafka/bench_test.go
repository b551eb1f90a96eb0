package kafka_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A batch as the Java producer makes it by default: 16 KB of 100-byte events.
func usualBatch() []byte { return batch(strings.Repeat(strings.Repeat("x", 100)+" ", 148)) }

func BenchmarkProduce(b *testing.B) {
	const inFlight = 5
	w, request := newRig(b).dial(), framed(produceRequest("a", usualBatch()))
	b.SetBytes(int64(len(request)))
	for range inFlight - 1 {
		must(w.Write(request))
	}
	for b.Loop() {
		must(w.Write(request))
		must(w.frame())
	}
}

func BenchmarkFetch(b *testing.B) {
	const batches = 2000 // more than the hub keeps in memory
	w, sent := newRig(b).dial(), usualBatch()
	for range batches {
		w.produce(sent)
	}
	request := fetchRequest("a", 0, 0)
	request.Topics[0].Partitions[0].PartitionMaxBytes = 1 << 20
	for b.Loop() {
		b.SetBytes(int64(len(ask[*kmsg.FetchResponse](w, request).Topics[0].Partitions[0].RecordBatches)))
	}
}
