package pipelines

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/settings"
)

// maxKeys is a policy's key and the one that it replaces.
const maxKeys = 2

func (l *loader) loadQueues(queues settings.Named[queueSettings]) {
	for _, declared := range queues {
		s, r, scope := declared.Value, l.newReader(declared.Key), l.newScope()
		l.plan.Queues = append(l.plan.Queues, &plan.Queue{
			Name:        r.name,
			From:        r.read(l.readTopic(s.From.Node), s.From.Node).Topic,
			Failed:      r.write(l.topicNamed(r.name + failedSuffix)),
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
			l.report.Errorf(name.Place, "%s has %d keys: give one, or two while one replaces the other", name.Quote(), len(s.Key))
		}
		for _, key := range s.Key {
			switch {
			case key.Node == nil:
			case strings.TrimSpace(key.Text) == "":
				l.report.Errorf(key.Place, "a key of %s is empty, so anyone could sign with it: give it a long random text", name.Quote())
			default:
				policy.Keys = append(policy.Keys, key.Text)
			}
		}
		if s.Topics != nil && len(s.Topics) == 0 {
			l.report.Errorf(name.Place, `%s has an empty "topics": name some, or leave the key out to mean all`, name.Quote())
		}
		for _, topic := range s.Topics {
			policy.Topics = append(policy.Topics, l.readTopic(topic.Node).Name)
		}
		l.plan.Access = append(l.plan.Access, policy)
	}
}

func (l *loader) loadListen(file fileSettings) {
	s := file.Listen
	if s == nil || s.HTTP.Node == nil {
		return
	}
	l.plan.Listen = &plan.Listen{HTTP: s.HTTP.Text, Anonymous: s.Anonymous}
	if s.TLS != nil {
		l.plan.Listen.TLS = &plan.TLS{Cert: string(s.TLS.Cert), Key: string(s.TLS.Key)}
	}
	host, port, _ := net.SplitHostPort(s.HTTP.Text)
	switch _, err := strconv.ParseUint(port, 10, 16); {
	case err != nil:
		l.report.Errorf(s.HTTP.Place, "%s is not a host and a port: write it like 127.0.0.1:8080", s.HTTP.Quote())
	case !isLoopback(host) && len(file.Access) == 0 && !s.Anonymous:
		l.report.Errorf(s.HTTP.Place, `%s can be reached from other machines, and with no "access" anyone there could do anything: add "access", listen on 127.0.0.1, or set "anonymous: true"`, s.HTTP.Quote())
	}
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}
