package torture

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// follow keeps a copy of a topic, made as its events become visible.
func follow(topic string) func(*client) error {
	next := cursor{}
	return func(c *client) error {
		from := "earliest"
		if len(next) > 0 {
			from = next.String()
		}
		response, err := c.send(http.MethodGet, "/api/v1/topics/"+topic+"/events?follow=true&from="+from, nil, nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		for partition := range int32(strings.Count(response.Header.Get("Weir-Cursor"), ":")) {
			next[partition] += 0 // a cursor names every partition
		}
		for lines, left := bufio.NewReader(response.Body), 1+c.random.IntN(5000); left > 0; left-- {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return err
			}
			e, err := parseRecord(line)
			if err != nil {
				return err
			}
			next[e.Partition] = e.Offset + 1
			c.with(func() { c.followed[topic] = append(c.followed[topic], e) })
		}
		return nil
	}
}

func (c *client) see(reader string, at position, body string) {
	c.with(func() {
		seen := within(c.seen, reader)
		if earlier, ok := seen[at]; ok && earlier != body {
			c.t.Errorf("%s was given %s at %v, and later %s", reader, earlier, at, body)
		}
		seen[at] = body
	})
}

// floor gives offsets that the group's cannot be below from now on.
func (c *client) floor(group string) (floor cursor) {
	c.with(func() { floor = maps.Clone(c.floors[group]) })
	return floor
}

func (c *client) raiseFloor(group string, committed cursor) {
	c.with(func() {
		floor := within(c.floors, group)
		for partition, offset := range committed {
			floor[partition] = max(floor[partition], offset)
		}
	})
}

func (c *client) mustNotBeBelow(group string, floor, offsets cursor) {
	for partition, offset := range offsets {
		if offset < floor[partition] {
			c.t.Errorf("the offset of %s in partition %d went back from %d to %d", group, partition, floor[partition], offset)
		}
	}
}

func readInHTTPGroup(c *client) error {
	const group, path = "billing", "/topics/orders/groups/billing"
	var owns struct {
		Member     string `json:"member"`
		Generation uint64 `json:"generation"`
		Offsets    cursor `json:"offsets"`
	}
	if err := c.call(http.MethodPost, path+"/members", map[string]string{"session": "3s"}, &owns); err != nil {
		return err
	}
	member := path + "/members/" + owns.Member
	err := c.rounds(func() error {
		floor := c.floor(group)
		owns.Offsets = nil
		if err := c.call(http.MethodPost, member+"/heartbeat", nil, &owns); err != nil || len(owns.Offsets) == 0 {
			return err
		}
		c.mustNotBeBelow(group, floor, owns.Offsets)
		query := "max=5000&from=" + owns.Offsets.String()
		for partition := range owns.Offsets {
			query += fmt.Sprint("&partition=", partition)
		}
		events, err := c.read("orders", query)
		if err != nil {
			return err
		}
		for _, e := range events {
			c.see(group, e.position, string(e.Body))
			owns.Offsets[e.Partition] = e.Offset + 1
		}
		if err = c.call(http.MethodPost, path+"/checkpoint", owns, nil); err == nil {
			c.raiseFloor(group, owns.Offsets)
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.call(http.MethodDelete, member, nil, nil)
}

func inKafkaGroup(group string, more ...kgo.Opt) []kgo.Opt {
	return append(more, kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond), kgo.SessionTimeout(3*time.Second), kgo.FetchMaxWait(200*time.Millisecond))
}

func (c *client) poll(from func(context.Context) kgo.Fetches) []*kgo.Record {
	ctx, cancel := context.WithTimeout(c.ctx, 200*time.Millisecond)
	defer cancel()
	return from(ctx).Records() // the library gets over the errors by itself
}

func readInKafkaGroup(c *client) error {
	const group = "audit"
	var floor cursor
	assigned := func(context.Context, *kgo.Client, map[string][]int32) { floor = c.floor(group) }
	fetched := func(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 {
					c.mustNotBeBelow(group, floor, cursor{p.Partition: max(p.Offset, 0)})
					c.count("offsets fetched over Kafka")
				}
			}
		}
		return nil
	}
	return c.overKafka(func(kafka *kgo.Client) error {
		return c.rounds(func() error {
			defer kafka.AllowRebalance()
			records, next := c.poll(kafka.PollFetches), cursor{}
			for _, r := range records {
				c.see(group, position{r.Partition, r.Offset}, string(r.Value))
				next[r.Partition] = r.Offset + 1
			}
			if len(records) > 0 && kafka.CommitRecords(c.ctx, records...) == nil {
				c.raiseFloor(group, next)
			}
			return nil
		})
	}, inKafkaGroup(group, kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsAssigned(assigned), kgo.OnOffsetsFetched(fetched))...)
}

// mirror copies orders, with its offsets in the transactions that hold the copies.
func mirror(c *client) error {
	session, err := kgo.NewGroupTransactSession(c.kafkaOptions(
		inKafkaGroup(c.name, kgo.TransactionalID(c.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)...)
	if err != nil {
		return err
	}
	defer session.Close()
	if _, _, err := session.Client().ProducerID(c.ctx); err != nil {
		return err
	}
	return c.rounds(func() error {
		var copies []*kgo.Record
		for _, r := range c.poll(session.PollFetches) {
			copies = append(copies, &kgo.Record{Topic: "mirrored", Partition: r.Partition, Value: r.Value})
		}
		if len(copies) == 0 {
			return nil
		}
		if err := session.Begin(); err != nil {
			return err
		}
		if err := session.ProduceSync(c.ctx, copies...).FirstErr(); err != nil {
			return err
		}
		_, err := session.End(c.ctx, kgo.TransactionEndTry(!c.oneIn(8)))
		return err
	})
}

func readOverAMQP(partition int32) func(*client) error {
	last := int64(-1)
	return func(c *client) error {
		return c.overAMQP(func(session *amqp.Session) error {
			after := amqp.NewSelectorFilter(fmt.Sprintf("amqp.annotation.x-opt-sequence-number > '%d'", last))
			receiver, err := session.NewReceiver(c.ctx, fmt.Sprint("orders/ConsumerGroups/$Default/Partitions/", partition),
				&amqp.ReceiverOptions{Credit: 300, Filters: []amqp.LinkFilter{after}, RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()})
			if err != nil {
				return err
			}
			for range 1 + c.random.IntN(2000) {
				message, err := receiver.Receive(c.ctx, nil)
				if err != nil {
					return err
				}
				last, _ = message.Annotations["x-opt-sequence-number"].(int64)
				c.see("amqp", position{partition, last}, string(message.GetData()))
			}
			return nil
		})
	}
}

const logsRetention = 3 * time.Second

// watchRetention reads the oldest log, which is the next to go.
func watchRetention() func(*client) error {
	var oldest int64
	return func(c *client) error {
		c.pause(500 * time.Millisecond)
		events, err := c.read("logs", "max=1")
		if len(events) == 0 {
			return err
		}
		e := events[0]
		var logs []entry
		c.with(func() { logs = slices.Clip(c.series["logs"]) })
		switch {
		case e.Offset < oldest:
			c.t.Errorf("the logs start at %d, after they had expired up to %d", e.Offset, oldest)
		case e.Offset >= int64(len(logs)): // its writer has yet to hear of it
		case !logs[e.Offset].is(e):
			c.t.Errorf("log %d is not what was sent", e.Offset)
		case e.Offset > 0 && time.Since(logs[e.Offset-1].arrived) < logsRetention:
			c.t.Errorf("log %d was removed %v after it arrived", e.Offset-1, time.Since(logs[e.Offset-1].arrived))
		}
		oldest = e.Offset
		return nil
	}
}
