package node

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/rest"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
)

// endpoint is a door's address, as the files have it.
type endpoint struct {
	address  string
	protocol protocol
}

type protocol uint8

const (
	overHTTP protocol = iota
	overKafka
	overAMQP
)

func endpoints(l *plan.Listen) []endpoint {
	if l == nil {
		return nil
	}
	all := []endpoint{{l.HTTP, overHTTP}, {l.Kafka, overKafka}, {l.AMQP, overAMQP}}
	return slices.DeleteFunc(all, func(e endpoint) bool { return e.address == "" })
}

// port is an endpoint that one or more files listen on.
type port struct {
	endpoint
	listener     net.Listener
	certificates *certificates // nil for plain text
}

// bind takes the plans' addresses. It comes before anything starts, so that a
// port in use or a faulty certificate changes nothing.
func (n *Node) bind(plans []*plan.Plan) error {
	for _, p := range plans {
		for _, e := range endpoints(p.Listen) {
			if err := n.bindPort(e, p.Listen.TLS != nil); err != nil {
				return err
			}
		}
		install, err := n.readCertificate(p)
		if err != nil {
			return err
		}
		install()
	}
	return nil
}

func (n *Node) bindPort(e endpoint, secure bool) error {
	at := n.port(e)
	if at == nil {
		listener, err := net.Listen("tcp", e.address)
		if err != nil {
			return fmt.Errorf("cannot listen on %s: %w", e.address, err)
		}
		at = &port{endpoint: e, listener: listener}
		if secure {
			at.certificates = &certificates{}
		}
		n.ports = append(n.ports, at)
	}
	if (at.certificates != nil) != secure {
		return api.Errorf(api.Invalid,
			"one file listens on %s with TLS and another without: give both a certificate, or each its own port",
			at.address)
	}
	return nil
}

func (n *Node) port(e endpoint) *port {
	if i := slices.IndexFunc(n.ports, func(p *port) bool { return p.endpoint == e }); i >= 0 {
		return n.ports[i]
	}
	return nil
}

func (n *Node) openDoors() {
	for _, at := range n.ports {
		switch at.protocol {
		case overHTTP:
			n.openHTTP(at)
		case overKafka:
			n.openKafka(at)
		case overAMQP:
			n.openAMQP(at)
		}
	}
	if len(n.ports) > 0 {
		n.calls.Go(n.saveUsage)
	}
}

// gate guards the namespaces whose files name the port. One whose file has no listen is at every HTTP port.
func (n *Node) gate(at *port) *access.Gate {
	var namespaces []*access.Namespace
	for _, ns := range n.hosted {
		listen := ns.service.Plan().Listen
		atEveryPort := listen == nil && at.protocol == overHTTP
		if atEveryPort || slices.Contains(endpoints(listen), at.endpoint) {
			namespaces = append(namespaces, ns.access)
		}
	}
	address, _ := at.listener.Addr().(*net.TCPAddr)
	return access.NewGate(address.IP.IsLoopback(), namespaces...)
}

// tls is nil for plain text.
func (at *port) tls() *tls.Config {
	if at.certificates == nil {
		return nil
	}
	return &tls.Config{GetCertificate: at.certificates.pick}
}

func (n *Node) openHTTP(at *port) {
	door := n.door()
	door.Gate = n.gate(at)
	server, scheme := door.Server(), "http"
	if n.clusters == nil {
		server.Handler = n.amqpDoor(door.Gate).OverWebSocket(server.Handler)
	}
	serve := func() error { return server.Serve(at.listener) }
	server.TLSConfig = at.tls()
	if server.TLSConfig != nil {
		scheme, serve = "https", func() error { return server.ServeTLS(at.listener, "", "") }
	}
	n.servers.start(server, serve)
	n.options.Logger.Info("listening",
		"url", scheme+"://"+at.listener.Addr().String(), "namespaces", door.Gate.Namespaces())
}

// closeOnStop keeps the store open until a door has been closed.
func (n *Node) closeOnStop(door interface{ Close() }) {
	n.calls.Go(func() {
		<-n.calls.Closing().Done()
		door.Close()
	})
}

// door gives an HTTP door with no gate, which lets everyone do everything.
func (n *Node) door() *rest.Door {
	return &rest.Door{
		Namespace: n.Namespace, Backup: n.store.Backup, Verify: n.store.Verify,
		Health: n.health, Metrics: n.metrics, Logger: n.options.Logger,
	}
}

func (n *Node) health() error {
	if err := n.calls.Err(); err != nil {
		return err
	}
	return service.Classify(cmp.Or(n.hub.Err(), n.brokers.starting(), n.brokers.outage()))
}

func sameListener(a, b *plan.Listen) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.Equal(endpoints(a), endpoints(b)) && a.Advertise == b.Advertise && (a.TLS == nil) == (b.TLS == nil)
}

// readCertificate reads the plan's certificate, if it has one. install puts it in use for new connections.
func (n *Node) readCertificate(p *plan.Plan) (install func(), err error) {
	if p.Listen == nil || p.Listen.TLS == nil {
		return func() {}, nil
	}
	files := p.Listen.TLS
	certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "cannot use the certificate %s with the key %s: %v",
			files.Cert, files.Key, err)
	}
	return func() {
		for _, e := range endpoints(p.Listen) {
			n.port(e).certificates.set(p.Namespace, &certificate)
		}
	}, nil
}

// certificates has one for each file that listens on a port, in the files' order.
type certificates struct {
	mu         sync.RWMutex
	namespaces []string
	all        []*tls.Certificate
}

func (c *certificates) set(namespace string, certificate *tls.Certificate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.namespaces, namespace); i >= 0 {
		c.all[i] = certificate
		return
	}
	c.namespaces = append(c.namespaces, namespace)
	c.all = append(c.all, certificate)
}

// pick gives the first certificate that fits the name that the client asks for, else the first.
func (c *certificates) pick(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	i := slices.IndexFunc(c.all, func(certificate *tls.Certificate) bool {
		return hello.SupportsCertificate(certificate) == nil
	})
	return c.all[max(i, 0)], nil
}

var errListenChanged = errors.New("the address in listen, or whether it has TLS, has changed, which needs a restart")
