package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// everyKey matches all in a topic exchange. Fanout and headers exchanges ignore it.
const everyKey = "#"

func needsKeys(exchange string) error {
	return fmt.Errorf(`%q is a direct exchange, which has no wildcard: list the keys to read in "routing_keys"`, exchange)
}

// bind makes the queue if it is missing, and binds it to the exchange.
func (r *reader) bind(ctx context.Context) error {
	keys := r.source.RoutingKeys
	if len(keys) == 0 {
		if err := r.refuseDirect(ctx); err != nil {
			return err
		}
		keys = []string{everyKey}
	}
	arguments := amqp.Table{}
	if r.source.Stream {
		arguments[amqp.QueueTypeArg] = amqp.QueueTypeStream
	}
	if err := r.ensureQueue(ctx, r.source.Queue, arguments); err != nil {
		return err
	}
	for _, key := range keys {
		if err := r.conn.Channel.QueueBind(r.source.Queue, key, r.source.Exchange, false, nil); err != nil {
			return err
		}
	}
	return nil
}

// refuseDirect fails for a direct exchange. The server tells an exchange's
// type only as it refuses a declaration of another.
func (r *reader) refuseDirect(ctx context.Context) error {
	err := r.conn.OnNewChannel(ctx, func(channel *amqp.Channel) error {
		// One that is missing must not be made.
		err := channel.ExchangeDeclarePassive(r.source.Exchange, amqp.ExchangeTopic, true, false, false, false, nil)
		if err != nil {
			return err
		}
		return channel.ExchangeDeclare(r.source.Exchange, amqp.ExchangeTopic, true, false, false, false, nil)
	})
	switch {
	case refusedWith(err, amqp.PreconditionFailed, "current is 'direct'"):
		return needsKeys(r.source.Exchange)
	case refusedWith(err, amqp.PreconditionFailed, ""):
		return nil
	case refusedWith(err, amqp.AccessRefused, ""):
		r.feed.Logger().Warn(`the user may not ask for the exchange's type; a direct one gives nothing without "routing_keys"`,
			"exchange", r.source.Exchange)
		return nil
	}
	return err
}

// ensureQueue makes a durable queue. One that exists is taken as it is, whatever its type and arguments.
func (r *reader) ensureQueue(ctx context.Context, name string, arguments amqp.Table) error {
	err := r.conn.OnNewChannel(ctx, func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclarePassive(name, true, false, false, false, nil)
		return err
	})
	if !refusedWith(err, amqp.NotFound, "") {
		return err
	}
	return r.conn.OnNewChannel(ctx, func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(name, true, false, false, false, arguments)
		return err
	})
}

// refusedWith reports whether the server answered with this code, and these words in its reason.
func refusedWith(err error, code int, words string) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == code && strings.Contains(refusal.Reason, words)
}
