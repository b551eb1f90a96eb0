package api

import (
	"context"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
)

// Queues is a namespace's queues. [Pipelines.Redrive] takes them too.
type Queues interface {
	Queues(ctx context.Context) ([]Queue, error)
	Queue(ctx context.Context, name string) (Queue, error)
	// Receive locks up to limit events. It gives none if none is ready within wait.
	Receive(ctx context.Context, queue string, limit int, wait time.Duration) ([]Delivery, error)
	Settle(ctx context.Context, queue string, how Verb, request Settle) (Settled, error)
}

// Queue is a queue at one moment.
type Queue struct {
	Name     string   `json:"name"`
	From     string   `json:"from"`
	Lock     Duration `json:"lock"`
	Attempts int      `json:"attempts"`
	FIFO     bool     `json:"fifo"`
	// Backlog counts the offsets that it has yet to look at. The queue's filter may skip some.
	Backlog int64 `json:"backlog"`
	Waiting int64 `json:"waiting"`
	Locked  int64 `json:"locked"`
	Delayed int64 `json:"delayed"`
	// These count since the queue was first declared.
	Delivered int64 `json:"delivered"`
	Acked     int64 `json:"acked"`
	Failed    int64 `json:"failed"`
	Expired   int64 `json:"expired"`
}

// Delivery is an event that is locked for its receiver.
type Delivery struct {
	Event event.Event
	Lock
}

// Lock is what a [Delivery] has in JSON beside the members of its event's record.
type Lock struct {
	Receipt string    `json:"receipt"`
	Attempt int       `json:"attempt"`
	Until   time.Time `json:"locked_until"`
}

// MarshalJSON implements [json.Marshaler].
func (d Delivery) MarshalJSON() ([]byte, error) {
	record := AppendRecord(nil, &d.Event)
	lock, err := json.Marshal(d.Lock)
	if err != nil {
		return nil, err
	}
	return append(append(record[:len(record)-len("}\n")], ','), lock[len("{"):]...), nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Delivery) UnmarshalJSON(text []byte) (err error) {
	if d.Event, err = ParseRecord(text); err != nil {
		return err
	}
	return json.Unmarshal(text, &d.Lock)
}

// Received is the answer to a receive.
type Received struct {
	Events []Delivery `json:"events"`
}

// Verb is what to do with locked events.
type Verb string

// The verbs.
const (
	Ack   Verb = "ack"
	Nack  Verb = "nack"
	Renew Verb = "renew"
)

// Settle names locked events. Delay and Reason are for a [Nack].
type Settle struct {
	Receipts []string `json:"receipts"`
	Delay    Duration `json:"delay,omitempty"`
	Reason   string   `json:"reason,omitempty"`
}

// Settled lists the receipts that held no lock. The others took effect.
type Settled struct {
	Lost  []string   `json:"lost"`
	Until *time.Time `json:"locked_until,omitempty"` // after a Renew
}
