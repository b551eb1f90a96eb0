package amqp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/checkpoints"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/weir/weir/interop/internal/harness"
)

// ledger is what the processors have done.
type ledger struct {
	mu      sync.Mutex
	handled map[string][]string // by body, the processors that have handled and checkpointed it
}

func (l *ledger) add(body, processor string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handled[body] = append(l.handled[body], processor)
}

func (l *ledger) of(body string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.handled[body])
}

func startProcessor(t *testing.T, h *hub, blobs *container.Client, name string, done *ledger) (stop func()) {
	store, err := checkpoints.NewBlobStore(blobs, nil)
	harness.Must(t, err)
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(h.connection(), "gps", "billing", &azeventhubs.ConsumerClientOptions{InstanceID: name})
	harness.Must(t, err)
	processor, err := azeventhubs.NewProcessor(consumer, store, &azeventhubs.ProcessorOptions{
		LoadBalancingStrategy: azeventhubs.ProcessorStrategyGreedy, UpdateInterval: 200 * time.Millisecond, PartitionExpirationDuration: 8 * time.Second,
		StartPositions: azeventhubs.StartPositions{Default: azeventhubs.StartPosition{Earliest: new(true)}},
	})
	harness.Must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := processor.Run(ctx); err != nil && ctx.Err() == nil {
			t.Errorf("%s: %v", name, err)
		}
	})
	running.Go(func() {
		for partition := processor.NextPartitionClient(ctx); partition != nil; partition = processor.NextPartitionClient(ctx) {
			running.Go(func() {
				defer partition.Close(context.Background())
				for {
					events, err := partition.ReceiveEvents(ctx, 1, nil)
					if err != nil || partition.UpdateCheckpoint(ctx, events[0], nil) != nil {
						return // it has lost the partition, or is stopping
					}
					done.add(string(events[0].Body), name)
				}
			})
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		harness.Must(t, consumer.Close(context.Background()))
	})
	t.Cleanup(stop)
	return stop
}

func TestTwoProcessorsShareThePartitionsAndOneTakesOver(t *testing.T) {
	t.Parallel()
	blobs, err := container.NewClientFromConnectionString(harness.StartAzurite(t).ConnectionString(), "checkpoints", nil)
	harness.Must(t, err)
	_, err = blobs.Create(t.Context(), nil)
	harness.Must(t, err)
	h, done := startHub(t, "topics: {gps: {partitions: 4}}"), &ledger{handled: map[string][]string{}}

	awaitShares := func(want map[string]int) {
		harness.Eventually(t, func() error {
			shares := map[string]int{}
			for _, m := range h.awaitGroup("billing", 4).Members {
				shares[m.Client]++
			}
			if !maps.Equal(shares, want) {
				return fmt.Errorf("the partitions are shared as %v", shares)
			}
			return nil
		})
	}
	var sent []string
	// round sends an event to each partition, and counts by whom they are handled.
	round := func(name string) map[string]int {
		counts := map[string]int{}
		for partition := range 4 {
			body := fmt.Sprint(name, partition)
			sent = append(sent, body)
			h.ask("POST", fmt.Sprintf("/gps/partitions/%d/messages", partition), body)
			harness.Eventually(t, func() error {
				if len(done.of(body)) == 0 {
					return fmt.Errorf("nobody has handled %s", body)
				}
				return nil
			})
			counts[done.of(body)[0]]++
		}
		return counts
	}
	step := func(name string, want map[string]int) {
		awaitShares(want)
		equal(t, name, round(name), want)
	}

	stopFirst := startProcessor(t, h, blobs, "first", done)
	step("alone", map[string]int{"first": 4})
	startProcessor(t, h, blobs, "second", done)
	step("shared", map[string]int{"first": 2, "second": 2})
	stopFirst()
	step("taken over", map[string]int{"second": 4})
	for _, body := range sent {
		equal(t, "the times that "+body+" was handled", len(done.of(body)), 1)
	}
}
