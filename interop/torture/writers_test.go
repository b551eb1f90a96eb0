package torture

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	siteCount = 8
	// backdating makes the events a backfill, whose clocks the wall clock never moves.
	backdating = 24 * time.Hour
)

// invent makes an event that is a little out of order, or now and then late. Each lane is a key of its own.
func (c *client) invent(lanes int, topic string) outgoing {
	at := time.Now().Add(-backdating - upTo(c.random, 300*time.Millisecond))
	if c.oneIn(50) {
		at = at.Add(-upTo(c.random, 5*time.Second))
	}
	c.made++
	f := fields{From: fmt.Sprint(c.name, "/", c.random.IntN(lanes)), N: c.made, Site: c.random.IntN(siteCount), Value: c.random.IntN(100), At: at.UnixMilli()}
	return outgoing{topic, f.From, string(encode(f))}
}

// enter puts a batch in the ledger before it is sent.
func (c *client) enter(events ...outgoing) *batch {
	b := &batch{events, inDoubt}
	c.with(func() { c.batches[c.name] = append(c.batches[c.name], b) })
	return b
}

// compose enters a batch with a few events for each topic.
func (c *client) compose(lanes int, topics ...string) *batch {
	var events []outgoing
	for _, topic := range topics {
		for range 1 + c.random.IntN(5) {
			events = append(events, c.invent(lanes, topic))
		}
	}
	return c.enter(events...)
}

func (c *client) conclude(b *batch, outcome fate) {
	c.with(func() { b.fate = outcome })
	if outcome == acknowledged && c.name != "file" {
		c.answers.Add(1)
	}
}

func (b *batch) lines() (text []byte) {
	for _, e := range b.events {
		text = append(append(text, e.body...), '\n')
	}
	return text
}

// insist repeats a request under one idempotency key until it is acknowledged.
func (c *client) insist(path, contentType string, body []byte) ([]byte, error) {
	header := http.Header{"Content-Type": {contentType}, "Idempotency-Key": {fmt.Sprint(c.name, "/", c.made)}}
	for {
		answer, err := c.fetch(http.MethodPost, path, header, body)
		if refused, ok := errors.AsType[*refusal](err); err == nil || c.ctx.Err() != nil || ok && !refused.isPassing() {
			if strings.Contains(string(answer), `"duplicate":true`) {
				c.count("retries that the hub knew")
			}
			return answer, err
		}
		c.pause(20 * time.Millisecond)
	}
}

func writeOverAPI(c *client) error {
	return c.rounds(func() error {
		b := c.compose(3, "orders")
		_, err := c.insist("/api/v1/topics/orders/events", "application/x-ndjson", b.lines())
		if err == nil {
			c.conclude(b, acknowledged)
		}
		return err
	})
}

func writeAsToEventHubs(c *client) error {
	type message struct{ Body string }
	return c.rounds(func() error {
		b := c.compose(3, "orders")
		var messages []message
		for _, e := range b.events {
			messages = append(messages, message{e.body})
		}
		contentType, body := "application/vnd.microsoft.servicebus.json", encode(messages)
		if len(messages) == 1 {
			contentType, body = "application/json", []byte(messages[0].Body)
		}
		_, err := c.insist("/orders/messages", contentType, body)
		if err == nil {
			c.conclude(b, acknowledged)
		}
		return err
	})
}

func (b *batch) records() (records []*kgo.Record) {
	for _, e := range b.events {
		records = append(records, &kgo.Record{Topic: e.topic, Key: []byte(e.key), Value: []byte(e.body)})
	}
	return records
}

// writeIdempotently has several requests in flight, and leaves the retries to the library,
// which gives up only if a kill meets its handshake.
func writeIdempotently(c *client) error {
	return c.asProducer(func(kafka *kgo.Client) error {
		return c.rounds(func() error {
			var pending errgroup.Group
			for range 1 + c.random.IntN(5) {
				b, answer := c.enter(c.invent(3, "orders")), make(chan error, 1)
				kafka.Produce(c.ctx, b.records()[0], func(_ *kgo.Record, err error) { answer <- err })
				pending.Go(func() error {
					err := <-answer
					if _, refused := errors.AsType[*kerr.Error](err); refused {
						c.t.Errorf("the idempotent producer was refused: %v", err)
					} else if err == nil {
						c.conclude(b, acknowledged)
					}
					return err
				})
				c.pause(time.Millisecond)
			}
			return pending.Wait()
		})
	})
}

var errWalkedAway = errors.New("left a transaction open")

// writeTransactions commits most, aborts some, and leaves a few for its next visit to fence.
func writeTransactions(c *client) error {
	return c.asProducer(func(kafka *kgo.Client) error {
		return c.rounds(func() error {
			if err := kafka.BeginTransaction(); err != nil {
				return err
			}
			b := c.compose(3, "orders", "payments")
			c.conclude(b, aborted)
			if err := kafka.ProduceSync(c.ctx, b.records()...).FirstErr(); err != nil {
				return err
			}
			switch c.pause(20 * time.Millisecond); {
			case c.oneIn(40):
				return errWalkedAway
			case c.oneIn(4):
				return kafka.EndTransaction(c.ctx, kgo.TryAbort)
			}
			c.conclude(b, inDoubt)
			err := kafka.EndTransaction(c.ctx, kgo.TryCommit)
			if err == nil {
				c.conclude(b, acknowledged)
			}
			return err
		})
	}, kgo.TransactionalID(c.name), kgo.TransactionTimeout(10*time.Minute))
}

// fence ends the transaction that an id may have open.
func (c *client) fence(id string) error {
	return c.asProducer(func(*kgo.Client) error { return nil }, kgo.TransactionalID(id))
}

func writeOverAMQP(c *client) error {
	const batchFormat = 0x80013700 // Event Hubs': each data section is a message
	return c.overAMQP(func(session *amqp.Session) error {
		sender, err := session.NewSender(c.ctx, "orders", nil)
		if err != nil {
			return err
		}
		return c.rounds(func() error {
			b, envelope := c.compose(3, "orders"), &amqp.Message{Format: batchFormat}
			for _, e := range b.events {
				message, err := amqp.NewMessage([]byte(e.body)).MarshalBinary()
				if err != nil {
					return err
				}
				envelope.Data = append(envelope.Data, message)
			}
			err := sender.Send(c.ctx, envelope, nil)
			if err == nil {
				c.conclude(b, acknowledged)
			}
			return err
		})
	})
}

// writeNotes appends to the source's file, tearing its lines, and then falls silent for a while.
func writeNotes(c *client) error {
	file, err := os.OpenFile(c.hub.path("notes.jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	for range 1 + c.random.IntN(20) {
		b := c.compose(1, "notes")
		text := b.lines()
		tear := c.random.IntN(len(text))
		for _, piece := range [][]byte{text[:tear], text[tear:]} {
			if _, err := file.Write(piece); err != nil {
				return err
			}
			c.pause(50 * time.Millisecond)
		}
		c.conclude(b, acknowledged)
	}
	c.pause(3 * time.Second)
	return nil
}

// extend adds the next event of a series. An empty body is a tombstone.
func (c *client) extend(topic, key string, body []byte) error {
	path, line := "/api/v1/topics/"+topic+"/events?key="+key, body
	if len(body) == 0 {
		path, line = path+"&meta", []byte(`{"body_base64":""}`)
	}
	answer, err := c.insist(path, "application/x-ndjson", line)
	var receipt struct {
		Arrived time.Time
		Offsets cursor
	}
	if err == nil {
		err = json.Unmarshal(answer, &receipt)
	}
	if err != nil {
		return err
	}
	if receipt.Offsets[0] != int64(c.made) {
		c.t.Errorf("event %d of %s got offset %d", c.made, topic, receipt.Offsets[0])
	}
	c.made++
	c.with(func() {
		c.series[topic] = append(c.series[topic], entry{key, crc32.ChecksumIEEE(body), receipt.Arrived})
	})
	return nil
}

// writeSites keeps changing the table that is looked up. Its first rows let the other writers begin.
func writeSites(c *client) error {
	return c.rounds(func() error {
		err := c.extend("sites", fmt.Sprint(c.made%siteCount), encode(fields{N: c.made}))
		if c.made == siteCount {
			close(c.tableLoaded)
		}
		return err
	})
}

func writePrices(c *client) error {
	return c.rounds(func() error {
		body := encode(fields{N: c.made})
		if c.oneIn(10) {
			body = nil
		}
		return c.extend("prices", fmt.Sprint(c.random.IntN(20)), body)
	})
}

// writeLogs sends bulk that does not compress, so that the store has files to rotate and space to give back.
func writeLogs(c *client) error {
	noise, source := make([]byte, 700<<10), rand.NewChaCha8([32]byte{byte(c.random.Uint64())})
	return c.rounds(func() error {
		for {
			noise := noise[:min(max(c.flood.Load(), 96<<10), int64(len(noise)))]
			_, _ = source.Read(noise)
			body := encode(noise)
			if err := c.extend("logs", "log", body); err != nil || c.flood.Add(-int64(len(body))) <= 0 {
				return err
			}
		}
	})
}
