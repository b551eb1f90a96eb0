package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// alterConfigs puts every config that it does not name back to its default.
func (c *conn) alterConfigs(r *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	response := kmsg.NewPtrAlterConfigsResponse()
	for _, asked := range r.Resources {
		err := c.reconfigure(asked.ResourceType, asked.ResourceName, r.ValidateOnly, func(g topicConfigs) error {
			clear(g)
			for _, config := range asked.Configs {
				if config.Value != nil {
					g[config.Name] = *config.Value
				}
			}
			return nil
		})
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName, ErrorCode: code(err), ErrorMessage: message(err),
		})
	}
	return response
}
