package mqtt

import (
	"log/slog"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir/internal/clients/mqttclient"
)

const (
	// brokerQueue is Mosquitto's default max_queued_messages.
	brokerQueue = 1000
	// burstGap is the silence after which a burst is taken to be over.
	burstGap = time.Second

	overflowRemedy = "on Mosquitto, raise max_queued_messages"
)

// overflow watches for signs that the broker has dropped messages, of which MQTT says nothing.
//
// Mosquitto drops in two places. A message that does not fit in the session is
// gone, but has used up a packet id. From 2.0.16 it also drops packets that
// wait for the network; those with QoS 1 stay in the session, and are sent
// again only to a new connection. Neither happens before a queue's worth has come.
type overflow struct {
	logger *slog.Logger

	retained [2]int // by QoS
	lastID   uint16
	run      int // of messages with consecutive packet ids

	burst     int // messages with QoS 1 that the broker sent all at once
	burstSeen time.Time
}

// reconnected keeps only the count of retained messages, whose rest the new connection may bring.
func (o *overflow) reconnected() { *o = overflow{logger: o.logger, retained: o.retained} }

func (o *overflow) note(m *paho.Publish) {
	if m.Retain {
		o.noteRetained(min(m.QoS, 1))
	}
	if m.QoS == 0 {
		return
	}
	inBurst := m.Retain || m.Duplicate()
	if inBurst {
		o.burst++
		o.burstSeen = time.Now()
	}
	missing := int(m.PacketID) - int(o.lastID) - 1
	if missing > 0 && o.run >= brokerQueue && !inBurst {
		o.logger.Warn("the broker has left out packet ids, as when it drops messages; "+overflowRemedy, "count", missing)
		o.burst = max(o.burst, brokerQueue)
		o.burstSeen = time.Now()
	}
	wrapped := o.lastID == mqttclient.ReceiveMaximum && m.PacketID == 1
	if missing != 0 && !wrapped {
		o.run = 0
	}
	o.run++
	o.lastID = m.PacketID
}

func (o *overflow) noteRetained(qos byte) {
	o.retained[qos]++
	if sure := [2]int{brokerQueue, mqttclient.ReceiveMaximum}[qos]; o.retained[qos] == sure {
		o.logger.Warn("the broker may drop retained messages beyond this many; "+overflowRemedy, "count", sure, "qos", qos)
	}
}

// mayHoldUnsent reports whether a burst has ended that was long enough
// for the broker to have left some of it unsent in the session.
func (o *overflow) mayHoldUnsent() bool {
	return o.burst >= brokerQueue && time.Since(o.burstSeen) >= burstGap
}
