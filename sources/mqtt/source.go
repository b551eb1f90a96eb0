// Package mqtt is the source that subscribes to topics of an MQTT 5 broker.
package mqtt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message"
	"github.com/weir/weir/internal/clients/mqttclient"
	"github.com/weir/weir/internal/clients/tlsclient"
)

type sourceSettings struct {
	URL           flow.Secret        `key:"url" required:"true" doc:"Like mqtt://host:1883, or mqtts://host:8883 for TLS."`
	Topics        []string           `key:"topics" required:"true" doc:"The topic filters to subscribe to, with the wildcards + and #."`
	QoS           int                `key:"qos" default:"1" min:"0" max:"1" doc:"With 0, the broker neither keeps messages for Weir nor sends them again."`
	Retained      bool               `key:"retained" default:"true" doc:"Whether a new subscription starts with the broker's retained messages."`
	ClientID      string             `key:"client_id" doc:"Names the session that the broker keeps. When absent, Weir makes one up and stores it."`
	SessionExpiry time.Duration      `key:"session_expiry" default:"7d" min:"1s" doc:"How long the broker keeps messages while Weir is away."`
	Username      string             `key:"username" doc:"Overrides the one in the url."`
	Password      flow.Secret        `key:"password" doc:"Overrides the one in the url."`
	TLS           tlsclient.Settings `key:"tls" doc:"Certificates for mqtts."`
}

// Source declares the mqtt source.
func Source() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "mqtt",
		Doc: "Subscribes to topics of an MQTT 5 broker.\n\n" +
			"The payload is the event's body, and the header `mqtt-topic` says where it was published.\n\n" +
			"A message published with QoS 1 or 2 is delivered **at least once**: it is acknowledged when it is durable. " +
			"See [MQTT](connectors/mqtt.md).",
		Example: "mqtt:\n  url: mqtt://broker.example.com\n  topics: [fleet/+/gps]",
	}, func(s sourceSettings, c flow.Checker) flow.Source {
		for i, filter := range s.Topics {
			if err := mqttclient.CheckFilter(filter); err != nil {
				c.Errorf("topics."+strconv.Itoa(i), "the filter %q %v", filter, err)
			}
		}
		if s.Topics != nil && len(s.Topics) == 0 {
			c.Errorf("topics", `"topics" needs at least one filter`)
		}
		return source{s, mqttclient.NewBroker(s.URL, s.Username, s.Password, s.TLS, c)}
	})
}

type source struct {
	settings sourceSettings
	broker   mqttclient.Broker
}

func (source) Finite() bool { return false }

// cursor describes the session on the broker, which is where the position is.
type cursor struct {
	ClientID string
	Filters  []string // all that it may be subscribed to
	Begun    bool     // the broker has had it
}

// errUnsent ends a connection so that the next one gets what the broker has left unsent.
var errUnsent = errors.New("the session may hold unsent messages")

// subscription is one run of the source.
type subscription struct {
	source     source
	conn       *mqttclient.Conn
	feed       flow.Feed
	cursor     cursor
	drops      overflow
	subscribed bool // during this run
	keeps      bool // the broker keeps the session between connections
}

func (s source) Run(ctx context.Context, feed flow.Feed) error {
	run := &subscription{source: s, feed: feed, drops: overflow{logger: feed.Logger()}}
	if err := run.resume(); err != nil {
		return err
	}
	for {
		if err := run.connect(ctx); !errors.Is(err, errUnsent) {
			return err
		}
		run.drops.reconnected()
	}
}

// connect reads for as long as one connection lasts.
func (s *subscription) connect(ctx context.Context) (err error) {
	if s.conn, err = s.source.broker.Connect(ctx, s.cursor.ClientID, s.source.settings.SessionExpiry); err != nil {
		return err
	}
	defer s.conn.Close()
	s.keeps = !s.subscribed || s.conn.Connack.SessionPresent
	s.subscribed = s.subscribed && s.conn.Connack.SessionPresent
	if s.cursor.Begun && !s.conn.Connack.SessionPresent {
		s.feed.Logger().Warn("the broker has lost the session, and with it any messages that were published meanwhile")
	}
	if seconds := s.conn.Connack.Properties.SessionExpiryInterval; seconds != nil {
		granted := time.Duration(*seconds) * time.Second
		if granted < s.source.settings.SessionExpiry {
			s.feed.Logger().Warn("the broker keeps the session for less than session_expiry", "for", granted)
		}
		s.keeps = s.keeps && granted > 0
	}
	return s.consume(ctx)
}

// resume stores the session's name and filters before the broker learns of them, so that a crash orphans neither.
func (s *subscription) resume() error {
	if stored := s.feed.Cursor(); stored != nil {
		if err := json.Unmarshal(stored, &s.cursor); err != nil {
			return fmt.Errorf("reading the stored session: %w", err)
		}
	}
	known := len(s.cursor.Filters)
	if s.source.settings.ClientID != "" && s.source.settings.ClientID != s.cursor.ClientID {
		s.cursor, known = cursor{ClientID: s.source.settings.ClientID}, 0
	} else if s.cursor.ClientID == "" {
		s.cursor.ClientID = mqttclient.NewClientID()
	}
	s.cursor.Filters = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.cursor.Filters, s.source.settings.Topics))))
	if len(s.cursor.Filters) == known {
		return nil
	}
	return s.store()
}

func (s *subscription) store() error {
	cursor, err := json.Marshal(s.cursor)
	if err == nil {
		err = s.feed.Commit(cursor)
	}
	if err != nil {
		return err
	}
	return s.feed.Sync()
}

// consume subscribes on the side, since the broker's answer may queue behind messages that it has kept.
func (s *subscription) consume(ctx context.Context) error {
	subscribed := make(chan error, 1)
	if !s.subscribed {
		go func(filters []string) { subscribed <- s.subscribe(s.conn.Alive, filters) }(s.cursor.Filters)
	}
	look := time.NewTicker(burstGap)
	defer look.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.conn.Alive.Done():
			return context.Cause(s.conn.Alive)
		case err = <-subscribed:
			if err == nil {
				s.cursor.Filters, s.cursor.Begun = slices.Compact(slices.Sorted(slices.Values(s.source.settings.Topics))), true
				s.subscribed = true
				err = s.store()
			}
		case first := <-s.conn.Inbox.Messages:
			messages := s.conn.Inbox.Gather(first)
			for _, m := range messages {
				s.drops.note(m)
			}
			err = s.storeAndAck(messages)
		case <-look.C:
		}
		if err != nil {
			return err
		}
		if s.subscribed && s.keeps && len(s.conn.Inbox.Messages) == 0 && s.drops.mayHoldUnsent() {
			return errUnsent
		}
	}
}

func (s *subscription) subscribe(ctx context.Context, earlier []string) error {
	if err := s.unsubscribe(ctx, without(earlier, s.source.settings.Topics)); err != nil {
		return err
	}
	filters := widest(s.source.settings.Topics)
	options := paho.SubscribeOptions{QoS: byte(s.source.settings.QoS), RetainHandling: packets.RetainDoNotSend}
	if s.source.settings.Retained {
		options.RetainHandling = packets.RetainSendOnSubscribeIfNew
	}
	for _, options.Topic = range filters {
		answer, err := s.conn.Client.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{options}})
		switch {
		case err != nil && answer != nil:
			return fmt.Errorf("the broker refuses the filter %q: %s", options.Topic,
				(&packets.Suback{Reasons: answer.Reasons}).Reason(0))
		case err != nil:
			return fmt.Errorf("subscribing to %q: %w", options.Topic, err)
		case len(answer.Reasons) > 0 && answer.Reasons[0] < options.QoS:
			s.feed.Logger().Warn("the broker grants only QoS 0, so messages may be lost", "filter", options.Topic)
		}
	}
	return s.unsubscribe(ctx, without(s.source.settings.Topics, filters)) // only now, so that no message falls between the two
}

func (s *subscription) unsubscribe(ctx context.Context, filters []string) error {
	if len(filters) == 0 {
		return nil
	}
	if _, err := s.conn.Client.Unsubscribe(ctx, &paho.Unsubscribe{Topics: filters}); err != nil {
		return fmt.Errorf("unsubscribing from %q: %w", filters, err)
	}
	return nil
}

func without(filters, others []string) []string {
	return slices.DeleteFunc(slices.Clone(filters), func(filter string) bool { return slices.Contains(others, filter) })
}

// storeAndAck stores messages, and then acknowledges them in order.
func (s *subscription) storeAndAck(messages []*paho.Publish) error {
	for _, m := range messages {
		message.Add(s.feed, eventOf(m), func() string { return fmt.Sprintf("a message on %.200q", m.Topic) })
	}
	if err := s.store(); err != nil {
		return err
	}
	return s.conn.Socket.Corked(func() error {
		for _, m := range messages {
			if m.QoS == 0 {
				continue
			}
			if err := s.conn.Session.Ack(&packets.Publish{PacketID: m.PacketID, QoS: m.QoS}); err != nil {
				return err
			}
		}
		return nil
	})
}

func eventOf(m *paho.Publish) event.Event {
	e := event.Event{Body: m.Payload}
	add := func(name, value string) {
		e.Headers = append(e.Headers, event.Header{Name: name, Value: []byte(value)})
	}
	add(mqttclient.TopicHeader, m.Topic)
	if m.Retain {
		add(mqttclient.RetainedHeader, "true")
	}
	if m.Properties.ContentType != "" {
		add(mqttclient.ContentTypeHeader, m.Properties.ContentType)
	}
	for _, property := range m.Properties.User {
		if !mqttclient.IsReserved(property.Key) { // else a device could claim another's topic
			add(property.Key, property.Value)
		}
	}
	return e
}
