package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

const (
	doorEvents     = 300_000
	doorEventBytes = 1024
	doorPartitions = 4

	// The top of Azure's Standard tier, and the least share of the Kafka door's rate.
	amqpGoalRate  = 40_000
	amqpGoalShare = 1.0 / 3
)

const doorsFile = `
listen: {amqp: "127.0.0.1:%s", kafka: "127.0.0.1:%s"}
access:
  bench: {key: bench-key, rights: [manage]}
topics:
  events: {partitions: %d}
`

// door is a client library at one of Weir's doors. Each partition has a client of its own.
type door struct {
	name    string
	send    func(ctx context.Context, port string, partition int, bodies [][]byte) error
	receive func(ctx context.Context, port string, partition, count int, take func(body []byte)) error
}

// amqp carries the same events through the AMQP door and the Kafka door. The clients run on the same cores.
func amqp(b *bench) error {
	doors := []door{{"AMQP, Azure's SDK for Go", sendAMQP, receiveAMQP}, {"Kafka, franz-go", sendKafka, receiveKafka}}
	bodies, results := randomBodies(b.scaled(doorEvents)/doorPartitions), make([]throughput, len(doors))
	var shares []float64
	for round := range b.rounds {
		for i, d := range doors {
			if err := b.throughDoor(i, d, bodies, &results[i]); err != nil {
				return fmt.Errorf("%s: %w", d.name, err)
			}
		}
		shares = append(shares, results[0].produced[round]/results[1].produced[round])
	}
	table("Batches of 1 KB events through Weir's doors: 4 partitions, a client for each",
		"door", "sent a second", "received a second", "memory")
	for i, d := range doors {
		fmt.Printf("| %s | %.0f | %.0f | %.0f MB |\n", d.name,
			median(results[i].produced), median(results[i].consumed), median(results[i].anonMB))
	}
	fmt.Printf("\nAMQP sends %.0f events a second (goal: %d), at %.2f of the Kafka door's rate (goal: %.2f).\n",
		median(results[0].produced), amqpGoalRate, median(shares), amqpGoalShare)
	return nil
}

// randomBodies do not compress, so every byte reaches the disk.
func randomBodies(count int) (bodies [][]byte) {
	random := rand.NewChaCha8([32]byte{})
	for range count {
		body := make([]byte, doorEventBytes)
		_, _ = random.Read(body) // it cannot fail
		bodies = append(bodies, body)
	}
	return bodies
}

// throughDoor sends the bodies to each partition of a new hub, and reads them back.
func (b *bench) throughDoor(number int, d door, bodies [][]byte, into *throughput) error {
	var port string
	hub, err := startBroker(b.path("broker"), func(dir, awaited string) (*exec.Cmd, error) {
		other, err := freePort()
		ports, file := [2]string{other, other}, filepath.Join(dir, "weir.yaml")
		ports[number], port = awaited, awaited
		return exec.Command(b.weir, "run", file, "--data", filepath.Join(dir, "data")),
			errors.Join(err, os.WriteFile(file, fmt.Appendf(nil, doorsFile, ports[0], ports[1], doorPartitions), 0o644))
	})
	if err != nil {
		return err
	}
	defer hub.stop()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	var want uint32
	for _, body := range bodies {
		want = crc32.Update(want, crc32.IEEETable, body)
	}

	peak := hub.watchMemory()
	sent, sendErr := inEachPartition(len(bodies), func(partition int) error { return d.send(ctx, port, partition, bodies) })
	if sendErr != nil {
		cancel()
	}
	received, receiveErr := inEachPartition(len(bodies), func(partition int) error {
		var got uint32
		err := d.receive(ctx, port, partition, len(bodies), func(body []byte) { got = crc32.Update(got, crc32.IEEETable, body) })
		if err == nil && got != want {
			err = fmt.Errorf("partition %d gave other events than it was sent", partition)
		}
		return err
	})
	into.produced = append(into.produced, sent)
	into.consumed = append(into.consumed, received)
	into.anonMB = append(into.anonMB, peak())
	return errors.Join(sendErr, receiveErr)
}

// inEachPartition runs them side by side, and gives the events a second.
func inEachPartition(events int, work func(partition int) error) (rate float64, err error) {
	var all sync.WaitGroup
	errs, start := make([]error, doorPartitions), time.Now()
	for partition := range errs {
		all.Go(func() { errs[partition] = work(partition) })
	}
	all.Wait()
	return float64(events*doorPartitions) / time.Since(start).Seconds(), errors.Join(errs...)
}
