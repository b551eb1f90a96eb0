package main

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
)

// load is one topic's worth of events.
type load struct{ bytes, events int }

// throughput is how a broker did under a load. Each slice has a value for each round.
type throughput struct{ produced, p99, consumed, anonMB []float64 }

// kafka runs Kafka's own performance tools, with their default settings, against each broker in turn.
func kafka(b *bench) error {
	if _, err := output(exec.Command("../.ci/kafka/install")); err != nil {
		return err
	}
	loads := []load{{100, 1_000_000}, {1024, 150_000}}
	brokerSetups := []brokerSetup{
		{"Weir", b.weirBroker, nil},
		{"Kafka, flush.messages=1", kafkaBroker, []string{"--config", "flush.messages=1"}},
		{"Kafka, default (no sync)", kafkaBroker, nil},
	}
	results := make([][]throughput, len(brokerSetups))
	for i := range results {
		results[i] = make([]throughput, len(loads))
	}
	for range b.rounds {
		for i, c := range brokerSetups {
			if err := c.runLoads(b.path("broker"), loads, results[i]); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	table("Kafka's performance tools: one client, 4 partitions, acks=all",
		"event", "broker", "produced a second", "p99 latency", "consumed a second", "memory")
	for j, l := range loads {
		for i, c := range brokerSetups {
			r := results[i][j]
			fmt.Printf("| %d B | %s | %.0f | %.0f ms | %.0f | %.0f MB |\n",
				l.bytes, c.name, median(r.produced), median(r.p99), median(r.consumed), median(r.anonMB))
		}
	}
	return nil
}

// brokerSetup is a broker, and the options with which its topics are created.
type brokerSetup struct {
	name    string
	command func(dir, port string) (*exec.Cmd, error)
	options []string
}

func (c brokerSetup) runLoads(dir string, loads []load, results []throughput) error {
	broker, err := startBroker(dir, c.command)
	if err != nil {
		return err
	}
	defer broker.stop()
	// An unmeasured load comes first, so that Kafka's code has been compiled.
	if err := c.measure(broker, "warm-up", load{100, 300_000}, &throughput{}); err != nil {
		return err
	}
	for i, l := range loads {
		if err := c.measure(broker, fmt.Sprint("load-", i), l, &results[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c brokerSetup) measure(broker *broker, topic string, l load, into *throughput) error {
	events := strconv.Itoa(l.events)
	create := append([]string{"--create", "--partitions", "4"}, c.options...)
	if _, err := broker.tool("TopicCommand", topic, create...); err != nil {
		return err
	}
	peak := broker.watchMemory()
	produced, produceErr := broker.tool("ProducerPerformance", topic,
		"--num-records", events, "--record-size", strconv.Itoa(l.bytes), "--throughput", "-1")
	consumed, consumeErr := broker.tool("ConsumerPerformance", topic,
		"--num-records", events, "--timeout", "120000")
	into.anonMB = append(into.anonMB, peak())
	if err := errors.Join(produceErr, consumeErr); err != nil {
		return err
	}

	// The patterns hold the count, so that a run that lost events gives no figure.
	// The consumer's last column is its rate without the time it took to join its group.
	sent, sentErr := numbers(produced, `(?m)^`+events+` records sent, ([\d.]+) records/sec.* (\d+) ms 99th`)
	read, readErr := numbers(consumed, `(?m), `+events+`, .*, ([\d.]+)$`)
	if err := errors.Join(sentErr, readErr); err != nil {
		return err
	}
	into.produced = append(into.produced, sent[0])
	into.p99 = append(into.p99, sent[1])
	into.consumed = append(into.consumed, read[0])
	return nil
}

// numbers gives the groups of a pattern's match.
func numbers(text, pattern string) ([]float64, error) {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		return nil, fmt.Errorf("nothing matches %s in:\n%s", pattern, text)
	}
	values := make([]float64, len(match)-1)
	for i := range values {
		var err error
		if values[i], err = strconv.ParseFloat(match[i+1], 64); err != nil {
			return nil, err
		}
	}
	return values, nil
}
