package kafkaclient

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine/flow"
)

// Cluster is the settings that the source and the sink share.
type Cluster struct {
	Settings
	Timeout time.Duration `key:"timeout" default:"30s" min:"1s" max:"10m" doc:"How long the cluster may take to answer before Weir connects anew."`
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopic reports under key a name that Kafka does not allow a topic.
func CheckTopic(c flow.Checker, key, name string) {
	if !topicName.MatchString(name) {
		c.Errorf(key, "%q cannot be a Kafka topic: a name has up to 249 letters, digits, dots, dashes and underscores", name)
	}
}

// Connect makes a client, which reaches the cluster only when it is first used.
func (c Cluster) Connect(more ...kgo.Opt) (*kgo.Client, error) {
	options, err := c.Options()
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(options, more...)...)
}

// Within bounds a piece of work, since the client itself would try for ever.
func (c Cluster) Within(ctx context.Context, work func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	err := work(bounded)
	if err != nil && ctx.Err() == nil && bounded.Err() != nil {
		return fmt.Errorf("%s did not answer within %s: %w", strings.Join(c.Brokers, ", "), c.Timeout, err)
	}
	return err
}

// Describe fails unless the cluster answers and has all the topics.
func Describe(ctx context.Context, client *kgo.Client, topics ...string) (kadm.Metadata, error) {
	// Ping does not retry, so its error is the cause itself, and comes at once.
	if err := client.Ping(ctx); err != nil {
		return kadm.Metadata{}, err
	}
	metadata, err := kadm.NewClient(client).Metadata(ctx, topics...)
	if err != nil {
		return metadata, err
	}
	for _, topic := range metadata.Topics.Sorted() {
		if topic.Err != nil {
			return metadata, fmt.Errorf("the topic %q: %w", topic.Topic, topic.Err)
		}
	}
	return metadata, nil
}
