package torture

import (
	"net/http"
	"slices"

	"github.com/Azure/go-amqp"
)

// queueTakes repeats the file's conditions.
var queueTakes = map[string]func(fields) bool{
	"patient": func(f fields) bool { return f.Value < 4 },
	"hasty":   func(f fields) bool { return f.Value >= 92 },
}

// take notes a delivery, and decides whether to ack it.
func (c *client) take(queue string, body rawText, attempt int) (e *errand, ack bool) {
	ack = !c.oneIn(5)
	c.with(func() {
		errands := within(c.queues, queue)
		if errands[body] == nil {
			errands[body] = &errand{rank: len(errands)}
		}
		e = errands[body]
		e.attempts, e.ackSent = append(e.attempts, attempt), e.ackSent || ack
	})
	return e, ack
}

func (c *client) confirm(e *errand, attempt int) {
	c.with(func() { e.acked = append(e.acked, attempt) })
}

func workOverHTTP(queue string) func(*client) error {
	type delivery struct {
		Body    rawText
		Receipt string
		Attempt int
	}
	return func(c *client) error {
		return c.rounds(func() error {
			var received struct{ Events []delivery }
			if err := c.call(http.MethodPost, "/queues/"+queue+"/receive?max=50&wait=200ms", nil, &received); err != nil {
				return err
			}
			errands, receipts := map[delivery]*errand{}, map[string][]string{}
			for _, d := range received.Events {
				if e, ack := c.take(queue, d.Body, d.Attempt); ack {
					errands[d], receipts["ack"] = e, append(receipts["ack"], d.Receipt)
				} else if !c.oneIn(5) { // else its lock runs out
					receipts["nack"] = append(receipts["nack"], d.Receipt)
				}
			}
			for verb, receipts := range receipts {
				var settled struct{ Lost []string }
				if err := c.call(http.MethodPost, "/queues/"+queue+"/"+verb, map[string][]string{"receipts": receipts}, &settled); err != nil {
					return err
				}
				for d, e := range errands {
					if verb == "ack" && !slices.Contains(settled.Lost, d.Receipt) {
						c.confirm(e, d.Attempt)
					}
				}
			}
			return nil
		})
	}
}

// workOverAMQP settles second, and so hears when an outcome is on disk.
func workOverAMQP(queue string) func(*client) error {
	return func(c *client) error {
		return c.overAMQP(func(session *amqp.Session) error {
			receiver, err := session.NewReceiver(c.ctx, queue, &amqp.ReceiverOptions{Credit: 2, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
			if err != nil {
				return err
			}
			for range 1 + c.random.IntN(200) {
				message, err := receiver.Receive(c.ctx, nil)
				if err != nil {
					return err
				}
				attempt := 1
				if message.Header != nil {
					attempt += int(message.Header.DeliveryCount)
				}
				if e, ack := c.take(queue, rawText(message.GetData()), attempt); !ack {
					err = receiver.ReleaseMessage(c.ctx, message)
				} else if err = receiver.AcceptMessage(c.ctx, message); err == nil {
					c.confirm(e, attempt)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
}
