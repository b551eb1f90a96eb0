package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

func (c *conn) deleteTopics(r *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	response := kmsg.NewPtrDeleteTopicsResponse()
	for _, name := range distinct(r.TopicNames) {
		t, err := c.changeableTopic(name)
		if err == nil {
			err = c.namespace.Log.DeleteTopic(t.Name)
		}
		response.Topics = append(response.Topics, kmsg.DeleteTopicsResponseTopic{
			Topic: &name, ErrorCode: code(err), ErrorMessage: message(err),
		})
	}
	return response
}
