package kafkalog

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/log"
)

// names turns Weir's names into Kafka's.
type names struct{ users, hidden string }

func newNames(prefix, namespace string) names {
	return names{users: prefix, hidden: prefix + kafkaclient.HiddenPrefix + namespace + "."}
}

func isHidden(topic string) bool { return strings.HasPrefix(topic, log.InternalPrefix) }

func (n names) topic(name string) string {
	if rest, hidden := strings.CutPrefix(name, log.InternalPrefix); hidden {
		return n.own(rest)
	}
	return n.users + name
}

// own names something that Weir keeps for itself. A name that Kafka would
// refuse is made to fit, and kept apart from others by its hash.
func (n names) own(rest string) string {
	name := n.hidden + rest
	legal := strings.Map(func(r rune) rune {
		isAlphanumeric := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		if isAlphanumeric || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, name)
	if legal == name && len(name) <= kafkaclient.MaxName {
		return name
	}
	return fmt.Sprintf("%.*s-%016x", kafkaclient.MaxName-17, legal, xxhash.Sum64String(name))
}

// fromKafka is the reverse of topic, for names that did not have to be made to fit.
func (n names) fromKafka(name string) string {
	if rest, hidden := strings.CutPrefix(name, n.hidden); hidden {
		return log.InternalPrefix + rest
	}
	return strings.TrimPrefix(name, n.users)
}
