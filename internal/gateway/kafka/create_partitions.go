package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
)

// createPartitions is served only to say why it cannot be done.
func (c *conn) createPartitions(r *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	response := kmsg.NewPtrCreatePartitionsResponse()
	for _, asked := range r.Topics {
		t, err := c.topic(access.Manage, asked.Topic)
		if err == nil {
			err = refuse(kerr.InvalidPartitions,
				"the count stays at %d, or keys would move and lose their order: use a new topic", t.Partitions)
		}
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: asked.Topic, ErrorCode: code(err), ErrorMessage: message(err),
		})
	}
	return response
}
