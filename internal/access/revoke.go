package access

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on publishers.
const (
	MaxPublisherLength = 255     // in bytes
	MaxRevoked         = 100_000 // in one namespace
)

const revokedPrefix = "revoked/"

// revocation has both names in lower case, as some clients sign them so.
type revocation struct{ topic, publisher string }

func (r revocation) setting() string { return revokedPrefix + r.topic + "/" + r.publisher }

// CheckPublisher refuses a name that could not stand in a token's path.
func CheckPublisher(name string) error {
	isForbidden := func(r rune) bool { return r == '/' || unicode.IsControl(r) }
	fits := name != "" && len(name) <= MaxPublisherLength
	if !fits || !utf8.ValidString(name) || strings.ContainsFunc(name, isForbidden) {
		return refuse(ErrInvalid, `a publisher's name is 1 to %d bytes of text with no "/"`, MaxPublisherLength)
	}
	return nil
}

func (n *Namespace) loadRevocations() error {
	settings, err := n.store.Settings(revokedPrefix)
	for setting, name := range settings {
		topic, publisher, _ := strings.Cut(strings.TrimPrefix(setting, revokedPrefix), "/")
		n.revoked[revocation{topic, publisher}] = string(name)
	}
	return err
}

func (n *Namespace) isRevoked(topic, publisher string) bool {
	n.revocations.RLock()
	defer n.revocations.RUnlock()
	return n.revoked[revocation{fold(topic), fold(publisher)}] != ""
}

// Revoke stops all sending to a topic under a publisher's name, and ends the
// grants for it. It returns once that is durable. A second call is [ErrConflict].
func (n *Namespace) Revoke(topic, publisher string) error {
	n.storing.Lock()
	defer n.storing.Unlock()
	switch {
	case n.isRevoked(topic, publisher):
		return refuse(ErrConflict, "the publisher %q is revoked already", publisher)
	case len(n.revoked) >= MaxRevoked:
		return refuse(ErrConflict, "%d publishers are revoked, which is the limit: "+
			"replace the key, or resume those whose tokens have expired", MaxRevoked)
	}
	err := n.setRevoked(topic, publisher, publisher)
	n.review()
	return err
}

// Resume takes back a revocation, if there is one.
func (n *Namespace) Resume(topic, publisher string) error {
	n.storing.Lock()
	defer n.storing.Unlock()
	return n.setRevoked(topic, publisher, "")
}

// setRevoked needs n.storing.
func (n *Namespace) setRevoked(topic, publisher, value string) error {
	if err := CheckPublisher(publisher); err != nil {
		return err
	}
	r := revocation{fold(topic), fold(publisher)}
	if err := n.store.SetSetting(r.setting(), []byte(value)); err != nil {
		return err
	}
	n.revocations.Lock()
	defer n.revocations.Unlock()
	if value == "" {
		delete(n.revoked, r)
	} else {
		n.revoked[r] = value
	}
	return nil
}

// Revoked lists a topic's revoked publishers by name.
func (n *Namespace) Revoked(topic string) []string {
	n.revocations.RLock()
	defer n.revocations.RUnlock()
	names, topic := []string{}, fold(topic)
	for r, name := range n.revoked {
		if r.topic == topic {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
