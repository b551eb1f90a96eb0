package kafka

import (
	"cmp"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/log"
)

// admit gives the connection a grant, and ends it when the grant does.
func (c *conn) admit(credentials access.Credentials) error {
	credentials.Host = cmp.Or(credentials.Host, c.serverName)
	grant, err := c.door.options.Gate.Admit(credentials)
	if err != nil {
		return err
	}
	c.unwatch()
	c.grant = grant
	c.namespace = c.door.options.Namespaces[grant.Namespace()]
	c.unwatch = grant.Watch(c.disconnect)
	return nil
}

// topic finds a topic on which the client has a right. Without the right it does not learn whether the topic exists.
func (c *conn) topic(right access.Right, name string) (log.Topic, error) {
	if err := c.grant.Allow(right, name); err != nil {
		return log.Topic{}, err
	}
	return c.namespace.Log.Resolve(name)
}

// visibleTopic finds a topic that the client may send to or listen on.
func (c *conn) visibleTopic(name string) (log.Topic, error) {
	if c.grant.Allow(access.Send, name) == nil {
		return c.namespace.Log.Resolve(name)
	}
	return c.topic(access.Listen, name)
}

// partition finds the topic of a partition on which the client has a right.
func (c *conn) partition(right access.Right, name string, number int32) (log.Topic, error) {
	if err := c.grant.AllowPartition(right, name, number); err != nil {
		return log.Topic{}, err
	}
	t, err := c.namespace.Log.Resolve(name)
	if err == nil && (number < 0 || number >= t.Partitions) {
		err = fmt.Errorf("%w: topic %q has the partitions 0 to %d, and not %d",
			log.ErrNoPartition, name, t.Partitions-1, number)
	}
	return t, err
}

// changeableTopic finds a topic that the client may alter or delete.
func (c *conn) changeableTopic(name string) (log.Topic, error) {
	t, err := c.topic(access.Manage, name)
	if err == nil && c.namespace.Declared(t.Name) {
		err = refuse(kerr.PolicyViolation, "the topic %q is in the Weir file: change it there", t.Name)
	}
	return t, err
}

// allowGroup lets in a client who has the right on every topic that the group reads.
func (c *conn) allowGroup(right access.Right, group string) error {
	if c.grant.Allow(right) == nil {
		return nil
	}
	allowed := c.grant.Has(right)
	status, _ := c.namespace.Groups.Status(group)
	for _, p := range status.Partitions {
		allowed = allowed && c.grant.Allow(right, p.Topic) == nil
	}
	for _, m := range status.Members {
		for _, topic := range m.Topics {
			allowed = allowed && c.grant.Allow(right, topic) == nil
		}
	}
	if !allowed {
		return kerr.GroupAuthorizationFailed
	}
	return nil
}

func (c *conn) allowTransactions() error {
	if !c.grant.Has(access.Send) {
		return kerr.TransactionalIDAuthorizationFailed
	}
	return nil
}

// checkEpoch refuses a leader's epoch that can only have come from another cluster.
func checkEpoch(epoch int32) error {
	if epoch > leaderEpoch {
		return kerr.UnknownLeaderEpoch
	}
	return nil
}
