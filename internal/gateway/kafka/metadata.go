package kafka

import (
	"cmp"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
)

func (c *conn) metadata(r *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	response := kmsg.NewPtrMetadataResponse()
	host, port := c.advertised()
	response.Brokers = []kmsg.MetadataResponseBroker{{NodeID: brokerID, Host: host, Port: port}}
	response.ClusterID, response.ControllerID = new("weir-"+c.namespace.Log.Name()), brokerID
	if r.Topics == nil || r.Version == 0 && len(r.Topics) == 0 {
		for _, t := range c.namespace.Log.Topics() {
			if _, err := c.visibleTopic(t.Name); err == nil {
				response.Topics = append(response.Topics, describeTopic(t.Name, t.Partitions, nil))
			}
		}
	}
	seen := map[string]bool{}
	for _, asked := range r.Topics {
		name := text(asked.Topic)
		if folded := strings.ToLower(name); !seen[folded] {
			seen[folded] = true
			t, err := c.findOrCreate(name, r.AllowAutoTopicCreation || r.Version < 4)
			response.Topics = append(response.Topics, describeTopic(name, t.Partitions, err))
		}
	}
	return response
}

func (c *conn) findOrCreate(name string, create bool) (log.Topic, error) {
	t, err := c.visibleTopic(name)
	if !errors.Is(err, log.ErrNoTopic) {
		return t, err
	}
	if invalid := checkTopicName(name); invalid != nil || !create || c.grant.Allow(access.Manage, name) != nil {
		return t, cmp.Or(invalid, err)
	}
	if err := c.door.running.Err(); err != nil {
		return t, err
	}
	config := log.TopicConfig{Name: name, Partitions: defaultPartitions}
	if err = configure(&config, nil); err == nil {
		err = c.namespace.Log.CreateTopic(config)
	}
	if err != nil && !errors.Is(err, hub.ErrConflict) {
		return t, err
	}
	return c.namespace.Log.Resolve(name)
}

func describeTopic(name string, partitions int32, err error) kmsg.MetadataResponseTopic {
	t := kmsg.NewMetadataResponseTopic()
	t.Topic, t.ErrorCode = &name, codeOr(kerr.LeaderNotAvailable, err)
	replicas := []int32{brokerID}
	for number := range partitions {
		t.Partitions = append(t.Partitions, kmsg.MetadataResponseTopicPartition{
			Partition: number, Leader: brokerID, LeaderEpoch: leaderEpoch, Replicas: replicas, ISR: replicas,
		})
	}
	return t
}
