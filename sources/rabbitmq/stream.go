package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	amqp "github.com/rabbitmq/amqp091-go"
)

const streamOffset = "x-stream-offset"

var errNoStream = errors.New("it is not a stream")

// cursor says how far a stream has been read. Any other queue keeps its position on the server.
type cursor struct {
	Queue  string         `json:"queue,omitempty"` // if it is no stream
	Stream string         `json:"stream,omitempty"`
	Next   int64          `json:"next,omitempty"`
	Since  *time.Time     `json:"since,omitempty"` // where to begin while Next is 0, if not at the oldest message
	Oldest *oldestMessage `json:"oldest,omitempty"`
}

// oldestMessage is a stream's oldest message. RabbitMQ gives a stream no id, but
// retention only ever moves this forward, so any other change shows a new stream.
type oldestMessage struct {
	Offset int64  `json:"offset"`
	Digest uint64 `json:"digest"`
}

func (m oldestMessage) canFollow(earlier *oldestMessage) bool {
	return earlier == nil || m.Offset > earlier.Offset || m == *earlier
}

// findStart finds out whether the queue is a stream, and if so gives the arguments that read it from its cursor.
func (r *reader) findStart(ctx context.Context) (amqp.Table, error) {
	oldest, err := r.oldest(ctx, r.enterStream)
	if errors.Is(err, errNoStream) && !r.source.Stream {
		r.cursor = cursor{Queue: r.source.Queue}
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the queue %q: %w", r.source.Queue, err)
	}
	if !oldest.canFollow(r.cursor.Oldest) {
		r.feed.Logger().Warn("the stream was made anew, and is read from its start")
		r.cursor = cursor{Stream: r.source.Queue}
	}
	r.cursor.Oldest = &oldest
	if r.cursor.Next == 0 && r.cursor.Since != nil {
		return amqp.Table{streamOffset: *r.cursor.Since}, nil
	}
	return amqp.Table{streamOffset: r.cursor.Next}, nil
}

// enterStream stores a cursor in the stream, unless there is one.
func (r *reader) enterStream() error {
	if r.cursor.Stream != r.source.Queue {
		// A cursor that names nothing is of a source that read on from the stream's end, and kept no offset.
		followedTheEnd := r.feed.Cursor() != nil && r.cursor == cursor{} && !r.source.Stream
		r.cursor = cursor{Stream: r.source.Queue}
		if followedTheEnd {
			r.cursor.Since = new(time.Now())
		}
	}
	return r.commit()
}

// oldest waits for a stream's first message. It calls accepted once the server has taken the queue for a stream.
func (r *reader) oldest(ctx context.Context, accepted func() error) (found oldestMessage, err error) {
	err = r.conn.OnNewChannel(ctx, func(channel *amqp.Channel) error {
		if err := channel.Qos(1, 0, false); err != nil {
			return err
		}
		deliveries, err := channel.Consume(r.source.Queue, "", false, false, false, false, amqp.Table{streamOffset: "first"})
		if refusedWith(err, amqp.PreconditionFailed, streamOffset) {
			return errNoStream
		}
		if err != nil {
			return err
		}
		if err := accepted(); err != nil {
			return err
		}
		d, open := <-deliveries
		if !open {
			return errors.New("the subscription has ended")
		}
		offset, ok := d.Headers[streamOffset].(int64)
		if !ok { // a server from before streams ignores the argument, and takes the message back
			return errNoStream
		}
		found = oldestMessage{Offset: offset, Digest: xxhash.Sum64(append([]byte(d.MessageId), d.Body...))}
		return nil
	})
	return found, err
}

// advance moves the cursor past a batch of a stream's messages, and reports what retention removed before it was read.
//
// Most gaps in the offsets are no loss: the server's notes on its consumers and
// publishers take offsets too. Retention has made one only if nothing is left before it.
func (r *reader) advance(ctx context.Context, batch []amqp.Delivery) error {
	asked := false
	for _, d := range batch {
		offset, _ := d.Headers[streamOffset].(int64)
		delete(d.Headers, streamOffset)
		next := r.cursor.Next
		gap := next > 0 && offset > next
		if gap && !asked {
			oldest, err := r.oldest(ctx, func() error { return nil })
			if err != nil {
				return fmt.Errorf("the start of the stream %q: %w", r.source.Queue, err)
			}
			r.cursor.Oldest = &oldest
			asked = true
		}
		if gap && r.cursor.Oldest.Offset >= offset {
			cause := fmt.Errorf("the stream %q dropped them before they were read", r.source.Queue)
			r.feed.Skip(fmt.Sprintf("offsets %d to %d", next, offset-1), cause)
		}
		if offset < next {
			r.feed.Logger().Warn("the stream is shorter than what was read of it", "read", next, "now at", offset)
		}
		r.cursor.Next = offset + 1
	}
	return nil
}
