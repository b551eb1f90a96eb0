package mqtt

import (
	"math"
	"sync/atomic"

	"github.com/eclipse/paho.golang/paho"
)

const (
	// receiveMaximum is the most unacknowledged messages that MQTT allows. It is
	// room on the broker too: Mosquitto drops what fits neither here nor in its short queue.
	receiveMaximum = math.MaxUint16
	// maxInbox bounds the memory of messages that wait, each counted with an overhead.
	maxInbox, messageOverhead = 32 << 20, 512
)

// inbox holds the messages that are received and not yet taken. While it is full, the connection is not read.
type inbox struct {
	messages chan *paho.Publish
	freed    chan struct{}
	size     atomic.Int64
}

func newInbox() *inbox {
	return &inbox{messages: make(chan *paho.Publish, maxInbox/messageOverhead), freed: make(chan struct{}, 1)}
}

func sizeOf(m *paho.Publish) int64 {
	size := messageOverhead + len(m.Topic) + len(m.Payload)
	for _, property := range m.Properties.User {
		size += len(property.Key) + len(property.Value)
	}
	return int64(size)
}

func (in *inbox) put(m *paho.Publish, done <-chan struct{}) {
	in.size.Add(sizeOf(m))
	select {
	case in.messages <- m:
	case <-done:
	}
}

// gather gives first, which came from messages, and those that wait behind it.
func (in *inbox) gather(first *paho.Publish) []*paho.Publish {
	batch := []*paho.Publish{first}
	for range min(len(in.messages), window-1) {
		batch = append(batch, <-in.messages)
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
func (in *inbox) awaitRoom(done <-chan struct{}) bool {
	for in.size.Load() >= maxInbox {
		select {
		case <-in.freed:
		case <-done:
			return false
		}
	}
	return true
}
