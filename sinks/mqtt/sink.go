// Package mqtt is the sink that publishes to an MQTT 5 broker.
package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/mqttclient"
	"github.com/weir/weir/internal/clients/tlsclient"
)

type sinkSettings struct {
	URL      flow.Secret        `key:"url" required:"true" doc:"Like mqtt://host:1883, or mqtts://host:8883 for TLS."`
	Topic    flow.Formula       `key:"topic" required:"true" doc:"The topic to publish to. An expression in braces fills in a level, as in fleet/{truck}/alerts."`
	QoS      int                `key:"qos" default:"1" min:"0" max:"1" doc:"With 0, the broker confirms nothing, and events may be lost."`
	Retain   bool               `key:"retain" doc:"Has the broker keep each topic's last message for later subscribers. An empty body clears it."`
	ClientID string             `key:"client_id" doc:"When absent, Weir makes one up."`
	Username string             `key:"username" doc:"Overrides the one in the url."`
	Password flow.Secret        `key:"password" doc:"Overrides the one in the url."`
	TLS      tlsclient.Settings `key:"tls" doc:"Certificates for mqtts."`
}

// Sink declares the mqtt sink.
func Sink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "mqtt",
		Doc: "Publishes each event to an MQTT 5 broker.\n\n" +
			"Each event is delivered **at least once**, in order. See [MQTT](connectors/mqtt.md).",
		Example: "mqtt:\n  url: mqtt://broker.example.com\n  topic: fleet/{truck}/alerts",
	}, func(s sinkSettings, c flow.Checker) flow.Sink {
		return sink{s, mqttclient.NewBroker(s.URL, s.Username, s.Password, s.TLS, c), parseTemplate(s.Topic, c), c.Layout()}
	})
}

type sink struct {
	settings sinkSettings
	broker   mqttclient.Broker
	topic    template
	layout   *event.Layout
}

// maxPacket is the most that MQTT can frame.
const maxPacket = 256 << 20

// writer needs no session: what the broker has not confirmed comes again from the topic.
type writer struct {
	sink      sink
	conn      *mqttclient.Conn
	outlet    flow.Outlet
	row       *event.Row
	maxPacket int64
	window    int
	unacked   []sent // oldest first
}

type sent struct {
	event  event.Event
	topic  string
	answer <-chan packets.ControlPacket
}

func (s sink) Open(ctx context.Context, outlet flow.Outlet) (flow.Writer, error) {
	conn, err := s.broker.Connect(ctx, cmp.Or(s.settings.ClientID, mqttclient.NewClientID()), 0)
	if err != nil {
		return nil, err
	}
	w := &writer{
		sink: s, conn: conn, outlet: outlet, row: s.layout.NewRow(), maxPacket: maxPacket, window: mqttclient.MaxInFlight,
	}
	limits := conn.Connack.Properties
	if limits.MaximumPacketSize != nil {
		w.maxPacket = int64(*limits.MaximumPacketSize)
	}
	if limits.ReceiveMaximum != nil {
		w.window = max(1, min(mqttclient.MaxInFlight, int(*limits.ReceiveMaximum)))
	}
	switch {
	case limits.MaximumQoS != nil && int(*limits.MaximumQoS) < s.settings.QoS:
		err = errors.New(`the broker allows only "qos: 0"`)
	case s.settings.Retain && !limits.RetainAvailable:
		err = errors.New(`the broker does not allow "retain"`)
	default:
		return w, nil
	}
	conn.Close()
	return nil, err
}

func (w *writer) MaxWrite() int { return mqttclient.MaxInFlight }

func (w *writer) Write(ctx context.Context, events []event.Event) error {
	defer context.AfterFunc(ctx, func() { w.conn.Socket.Close() })() // a write knows no context
	for len(events) > 0 {
		if err := w.awaitAcks(ctx, w.window/2); err != nil {
			return err
		}
		some := events[:min(len(events), w.window-len(w.unacked))]
		events = events[len(some):]
		if err := w.conn.Socket.Corked(func() error { return w.publish(ctx, some) }); err != nil {
			return cmp.Or(context.Cause(w.conn.Alive), err)
		}
	}
	return nil
}

func (w *writer) publish(ctx context.Context, events []event.Event) error {
	for i := range events {
		packet, err := w.packetOf(&events[i])
		if err != nil {
			w.outlet.Reject(events[i], err)
			continue
		}
		if packet.QoS > 0 {
			// The client's Publish either waits for each answer or hides it.
			answer, err := w.conn.Session.AddToSession(ctx, packet)
			if err != nil {
				return fmt.Errorf("the connection to %s was lost: %w", w.sink.broker.Address, err)
			}
			w.unacked = append(w.unacked, sent{events[i], packet.Topic, answer})
		}
		if _, err := packet.WriteTo(w.conn.Socket); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) packetOf(e *event.Event) (*packets.Publish, error) {
	w.row.Load(e)
	topic, err := w.sink.topic.fill(w.row)
	if err != nil {
		return nil, err
	}
	packet := &packets.Publish{
		Topic: topic, Payload: e.Body, QoS: byte(w.sink.settings.QoS),
		Retain: w.sink.settings.Retain, Properties: &packets.Properties{},
	}
	for _, h := range e.Headers {
		switch value := string(h.Value); {
		case mqttclient.IsReserved(h.Name) || !mqttclient.IsString(h.Name) || !mqttclient.IsString(value):
		case h.Name == mqttclient.ContentTypeHeader:
			packet.Properties.ContentType = value
		default:
			packet.Properties.User = append(packet.Properties.User, packets.User{Key: h.Name, Value: value})
		}
	}
	size, err := packet.WriteTo(io.Discard)
	if err == nil && size > w.maxPacket {
		err = fmt.Errorf("it makes a packet of %d bytes, and the broker takes at most %d", size, w.maxPacket)
	}
	return packet, err
}

// awaitAcks waits until at most keep messages lack an answer.
func (w *writer) awaitAcks(ctx context.Context, keep int) error {
	overdue := time.NewTimer(mqttclient.Timeout)
	defer overdue.Stop()
	for ; len(w.unacked) > keep; w.unacked = w.unacked[1:] {
		select {
		case answer := <-w.unacked[0].answer:
			if err := w.handleAck(w.unacked[0], answer); err != nil {
				return err
			}
			overdue.Reset(mqttclient.Timeout)
		case <-overdue.C:
			return fmt.Errorf("%s has confirmed nothing for %s", w.sink.broker.Address, mqttclient.Timeout)
		case <-w.conn.Alive.Done():
			return context.Cause(w.conn.Alive)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return context.Cause(w.conn.Alive)
}

// handleAck rejects an event that the broker refuses for what it is. Any other refusal is tried again.
func (w *writer) handleAck(s sent, answer packets.ControlPacket) error {
	ack, ok := answer.Content.(*packets.Puback)
	if !ok { // the session has ended, and the client is about to say why
		<-w.conn.Alive.Done()
		return context.Cause(w.conn.Alive)
	}
	if ack.ReasonCode < packets.PubackUnspecifiedError {
		return nil
	}
	reason, permanent := ack.Reason(), false
	switch ack.ReasonCode {
	case packets.DisconnectPacketTooLarge: // Mosquitto's answer to a payload over its message_size_limit
		reason, permanent = "The message is too large.", true
	case packets.PubackPayloadFormatInvalid:
		permanent = true
	case packets.PubackNotAuthorized, packets.PubackTopicNameInvalid:
		permanent = w.sink.topic.exprs != nil
	}
	err := fmt.Errorf("the broker refuses the message on %.100q with code %#x: %s", s.topic, ack.ReasonCode, reason)
	if !permanent {
		return err
	}
	w.outlet.Reject(s.event, err)
	return nil
}

func (w *writer) Commit(ctx context.Context) ([]byte, error) { return nil, w.awaitAcks(ctx, 0) }

func (w *writer) Close() error {
	w.conn.Close()
	return nil
}
