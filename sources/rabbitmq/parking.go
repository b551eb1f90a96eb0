package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weir/weir/internal/clients/rabbitclient"
)

// park copies a message that the topic cannot take to another queue. A rejection alone
// would destroy it if its queue has no dead-letter exchange, and a client cannot ask whether it has.
func (r *reader) park(ctx context.Context, d *amqp.Delivery, queue string) error {
	if len(queue) > rabbitclient.MaxName {
		return fmt.Errorf("that name has over %d bytes", rabbitclient.MaxName)
	}
	if err := r.ensureQueue(ctx, queue, nil); err != nil {
		return err
	}
	headers := amqp.Table{routingKeyHeader: d.RoutingKey}
	maps.Copy(headers, d.Headers)
	delete(headers, "CC") // the server would route by it
	return r.conn.OnNewChannel(ctx, func(channel *amqp.Channel) error {
		if err := channel.Confirm(false); err != nil {
			return err
		}
		returned := channel.NotifyReturn(make(chan amqp.Return, 1))
		closed := channel.NotifyClose(make(chan *amqp.Error, 1))
		confirmation, err := channel.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{
			Body: d.Body, Headers: headers, DeliveryMode: amqp.Persistent, Timestamp: d.Timestamp,
			ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, Type: d.Type, Priority: d.Priority,
			MessageId: d.MessageId, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, AppId: d.AppId,
		})
		switch {
		case err != nil:
			return err
		case confirmation.Wait() && len(returned) == 0:
			return nil
		case len(closed) > 0:
			return <-closed
		}
		return errors.New("the server did not take it")
	})
}
