package pipelines

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/settings"
	"github.com/weir/weir/pipelines/internal/tree"
)

// maxKeys lets a policy have an old and a new key during a rotation.
const maxKeys = 2

func (l *loader) loadQueues(queues settings.Named[queueSettings]) {
	for _, declared := range queues {
		s := declared.Value
		r := l.newReader(declared.Key, s.identity)
		from := r.read(l.readTopic(s.From.Node), s.From.Node)
		scope := l.scopeOver(from)
		l.plan.Queues = append(l.plan.Queues, &plan.Queue{
			Name:        r.name,
			ID:          r.id,
			From:        from.Topic,
			Failed:      r.write(l.topicNamed(r.id + failedSuffix)),
			When:        scope.Expr(s.When),
			Layout:      scope.Layout(),
			Lock:        s.Lock,
			Attempts:    s.Attempts,
			FIFO:        s.FIFO,
			StartLatest: s.latest(),
		})
	}
}

func (l *loader) loadAccess(access settings.Named[policySettings]) {
	for _, declared := range access {
		name, s := declared.Key, declared.Value
		l.checkName("policy", name, maxPartName)
		policy := plan.Policy{
			Name:   name.Text,
			Send:   slices.Contains(s.Rights, "send"),
			Listen: slices.Contains(s.Rights, "listen"),
			Manage: slices.Contains(s.Rights, "manage"),
		}
		if len(s.Key) > maxKeys {
			l.report.Errorf(name.Place, "%s has %d keys: give one, or two while one replaces the other",
				name.Quote(), len(s.Key))
		}
		for _, key := range s.Key {
			switch {
			case key.Node == nil:
			case strings.TrimSpace(key.Text) == "":
				l.report.Errorf(key.Place,
					"a key of %s is empty, so anyone could sign with it: give it a long random text", name.Quote())
			default:
				policy.Keys = append(policy.Keys, key.Text)
			}
		}
		if s.Topics != nil && len(s.Topics) == 0 {
			l.report.Errorf(name.Place, `%s has an empty "topics": name some, or leave the key out to mean all`,
				name.Quote())
		}
		for _, topic := range s.Topics {
			policy.Topics = append(policy.Topics, l.readTopic(topic.Node).Name)
		}
		l.plan.Access = append(l.plan.Access, policy)
	}
}

func (l *loader) loadListen(root *tree.Node, file fileSettings) {
	s := file.Listen
	if s == nil {
		return
	}
	noAddress := s.HTTP.Node == nil && s.Kafka.Node == nil && s.AMQP.Node == nil
	if noAddress && l.report.Raised() == 0 {
		section, _ := root.Find("listen")
		l.report.Errorf(section.Key.Place, `"listen" needs the key "http", "kafka" or "amqp", with a host and a port`)
	}
	guarded := len(file.Access) > 0 || s.Anonymous
	l.plan.Listen = &plan.Listen{
		HTTP:       l.listenAddress(s.HTTP, "8080", guarded),
		Kafka:      l.listenAddress(s.Kafka, "9092", guarded),
		AMQP:       l.listenAddress(s.AMQP, "5672", guarded),
		MaxReaders: s.MaxReaders,
		Anonymous:  s.Anonymous,
	}
	if s.TLS != nil {
		l.plan.Listen.TLS = &plan.TLS{Cert: string(s.TLS.Cert), Key: string(s.TLS.Key)}
	}
	protocols, taken := []string{"http", "kafka", "amqp"}, map[string]string{}
	for i, at := range []settings.Word{s.HTTP, s.Kafka, s.AMQP} {
		if at.Node == nil || strings.HasSuffix(at.Text, ":0") {
			continue
		}
		if protocol := taken[at.Text]; protocol != "" {
			l.report.Errorf(at.Place, `%s is the address of %q too: give each its own port`, at.Quote(), protocol)
		}
		taken[at.Text] = protocols[i]
	}
	if s.Advertise.Node != nil {
		l.loadAdvertise(s)
	}
}

func (l *loader) listenAddress(address settings.Word, usualPort string, guarded bool) string {
	if address.Node == nil {
		return ""
	}
	host, port, _ := net.SplitHostPort(address.Text)
	switch _, err := strconv.ParseUint(port, 10, 16); {
	case err != nil:
		l.report.Errorf(address.Place, "%s is not a host and a port: write it like 127.0.0.1:%s",
			address.Quote(), usualPort)
	case !isLoopback(host) && !guarded:
		l.report.Errorf(address.Place,
			`%s can be reached from other machines, and with no "access" anyone there could do anything: `+
				`add "access", listen on 127.0.0.1, or set "anonymous: true"`, address.Quote())
	}
	return address.Text
}

func (l *loader) loadAdvertise(s *listenSettings) {
	host, port, err := net.SplitHostPort(s.Advertise.Text)
	if err != nil {
		host, port = strings.Trim(s.Advertise.Text, "[]"), "9092"
	}
	switch {
	case s.Kafka.Node == nil:
		l.report.Errorf(s.Advertise.Place, `"advertise" is for Kafka clients, and "listen" has no "kafka"`)
	case !isConnectable(host, port):
		l.report.Errorf(s.Advertise.Place,
			"%s is not an address that a client can connect to: "+
				"write it like hub.example.com or hub.example.com:9092", s.Advertise.Quote())
	}
	l.plan.Listen.Advertise = s.Advertise.Text
}

// isConnectable reports whether host and port name one place that a client could connect to.
func isConnectable(host, port string) bool {
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return false
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return !address.IsUnspecified()
	}
	return plan.IsName(host)
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}
