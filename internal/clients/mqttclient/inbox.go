package mqttclient

import (
	"math"
	"sync/atomic"

	"github.com/eclipse/paho.golang/paho"
)

const (
	// ReceiveMaximum is the most unacknowledged messages that MQTT allows. It is
	// room on the broker too: Mosquitto drops what fits neither here nor in its short queue.
	ReceiveMaximum = math.MaxUint16
	// maxInbox bounds the memory of messages that wait, each counted with an overhead.
	maxInbox, messageOverhead = 32 << 20, 512
)

// Inbox holds the messages that are received and not yet taken. While it is full, the connection is not read.
type Inbox struct {
	Messages chan *paho.Publish
	freed    chan struct{}
	size     atomic.Int64
}

func newInbox() *Inbox {
	return &Inbox{Messages: make(chan *paho.Publish, maxInbox/messageOverhead), freed: make(chan struct{}, 1)}
}

func sizeOf(m *paho.Publish) int64 {
	size := messageOverhead + len(m.Topic) + len(m.Payload)
	for _, property := range m.Properties.User {
		size += len(property.Key) + len(property.Value)
	}
	return int64(size)
}

func (in *Inbox) put(m *paho.Publish, done <-chan struct{}) {
	in.size.Add(sizeOf(m))
	select {
	case in.Messages <- m:
	case <-done:
	}
}

// Gather gives first, which came from messages, and those that wait behind it.
func (in *Inbox) Gather(first *paho.Publish) []*paho.Publish {
	batch := []*paho.Publish{first}
	for range min(len(in.Messages), MaxInFlight-1) {
		batch = append(batch, <-in.Messages)
	}
	for _, m := range batch {
		in.size.Add(-sizeOf(m))
	}
	select {
	case in.freed <- struct{}{}:
	default:
	}
	return batch
}

// awaitRoom reports false if done is closed first.
func (in *Inbox) awaitRoom(done <-chan struct{}) bool {
	for in.size.Load() >= maxInbox {
		select {
		case <-in.freed:
		case <-done:
			return false
		}
	}
	return true
}
