package node

import (
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp"
	"github.com/weir/weir/internal/hub/broker"
)

// amqpDoor gives a door to the namespaces behind a gate, which is closed when the node stops.
func (n *Node) amqpDoor(gate *access.Gate) *amqp.Door {
	o := amqp.Options{Gate: gate, Namespaces: map[string]amqp.Namespace{}, Logger: n.options.Logger}
	for _, ns := range n.hosted {
		b := broker.Of(ns.local)
		o.Namespaces[ns.name] = amqp.Namespace{Log: b.Log, Groups: b.Groups, Queues: b.Queues, MaxReaders: func() int {
			if listen := ns.service.Plan().Listen; listen != nil {
				return listen.MaxReaders
			}
			return 0
		}}
	}
	door := amqp.New(o)
	n.closeOnStop(door)
	return door
}

func (n *Node) openAMQP(at *port) {
	gate := n.gate(at)
	n.amqpDoor(gate).Listen(at.listener, at.tls())
	n.options.Logger.Info("listening for AMQP clients",
		"address", at.listener.Addr().String(), "tls", at.tls() != nil, "namespaces", gate.Namespaces())
}
