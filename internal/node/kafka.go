package node

import (
	"crypto/tls"
	"net"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/kafka"
)

// openKafka serves the namespaces whose files name the port, until the node is leaving.
func (n *Node) openKafka(at *port) {
	o := kafka.Options{Namespaces: map[string]kafka.Namespace{}, Logger: n.options.Logger}
	var guarded []*access.Namespace
	for _, ns := range n.hosted {
		if listen := ns.current().Listen; listen != nil && listen.Kafka == at.address {
			declared := func(topic string) bool { return ns.current().Topics[topic] != nil }
			o.Namespaces[ns.name] = kafka.Namespace{Namespace: ns.log, Advertise: listen.Advertise, Declared: declared}
			guarded = append(guarded, ns.access)
		}
	}
	address, _ := at.listener.Addr().(*net.TCPAddr)
	o.Gate = access.NewGate(address.IP.IsLoopback(), guarded...)
	if at.certificates != nil {
		o.TLS = &tls.Config{GetCertificate: at.certificates.pick}
	}
	door := kafka.Open(at.listener, o)
	n.calls.Go(func() {
		<-n.leaving.Done()
		door.Close()
	})
	n.options.Logger.Info("listening for Kafka clients", "address", address.String(), "tls", o.TLS != nil, "namespaces", o.Gate.Namespaces())
}
