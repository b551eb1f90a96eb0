package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/clients/kafkaclient"
)

const maxKafkaPrefix = 100

var brokersOwnNames = []string{
	".", "..", "__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata",
}

// Kafka is the cluster that holds a namespace's topics.
type Kafka struct {
	kafkaclient.Settings
	Replicas int16 // 0 leaves the choice to the log
	Prefix   string
	Session  time.Duration
}

// Same reports whether a topic's name means the same topic to both, as far as their addresses tell.
func (k *Kafka) Same(other *Kafka) bool {
	isShared := func(broker string) bool { return slices.Contains(other.Brokers, broker) }
	return k.Prefix == other.Prefix && slices.ContainsFunc(k.Brokers, isShared)
}

// String names the cluster in messages.
func (k *Kafka) String() string {
	if k.Prefix != "" {
		return fmt.Sprintf("Kafka at %s with the prefix %q", strings.Join(k.Brokers, ","), k.Prefix)
	}
	return "Kafka at " + strings.Join(k.Brokers, ",")
}

// CheckKafkaPrefix refuses a prefix that a topic's name could not start with.
func CheckKafkaPrefix(prefix string) error {
	if len(prefix) > maxKafkaPrefix || !IsName(prefix+"x") {
		return fmt.Errorf(`a prefix is up to %d of the letters a to z, digits, ".", "_" and "-"`, maxKafkaPrefix)
	}
	return nil
}

// CheckTopicName says why a name that a hub allows cannot be used in this cluster.
func (k *Kafka) CheckTopicName(name string) error {
	switch whole := k.Prefix + name; {
	case strings.HasPrefix(strings.ToLower(name), kafkaclient.HiddenPrefix):
		return fmt.Errorf("names that start with %q are Weir's own there", kafkaclient.HiddenPrefix)
	case len(whole) > kafkaclient.MaxName:
		return fmt.Errorf("with the prefix it is longer than %d characters", kafkaclient.MaxName)
	case slices.Contains(brokersOwnNames, whole):
		return errors.New("the brokers keep that name for themselves")
	}
	return nil
}
