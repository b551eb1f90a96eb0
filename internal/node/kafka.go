package node

import (
	"github.com/weir/weir/internal/gateway/kafka"
	"github.com/weir/weir/internal/hub/broker"
)

// openKafka serves the namespaces whose files name the port, until the node stops.
func (n *Node) openKafka(at *port) {
	o := kafka.Options{
		Gate: n.gate(at), Namespaces: map[string]kafka.Namespace{}, TLS: at.tls(), Logger: n.options.Logger,
	}
	for _, ns := range n.hosted {
		if listen := ns.service.Plan().Listen; listen != nil && listen.Kafka == at.address {
			declared := func(topic string) bool { return ns.service.Plan().Topics[topic] != nil }
			b := broker.Of(ns.local)
			o.Namespaces[ns.name] = kafka.Namespace{
				Log: b.Log, Groups: b.Groups, Transactions: b.Transactions, Advertise: listen.Advertise, Declared: declared,
			}
		}
	}
	n.closeOnStop(kafka.Open(at.listener, o))
	n.options.Logger.Info("listening for Kafka clients",
		"address", at.listener.Addr().String(), "tls", o.TLS != nil, "namespaces", o.Gate.Namespaces())
}
