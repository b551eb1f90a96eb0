package kafka

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *conn) incrementalAlterConfigs(r *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, asked := range r.Resources {
		err := c.reconfigure(asked.ResourceType, asked.ResourceName, r.ValidateOnly, func(g topicConfigs) (err error) {
			for _, config := range asked.Configs {
				err = cmp.Or(err, g.alter(config))
			}
			return err
		})
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName, ErrorCode: code(err), ErrorMessage: message(err),
		})
	}
	return response
}

func (g topicConfigs) alter(config kmsg.IncrementalAlterConfigsRequestResourceConfig) error {
	name, value := config.Name, text(config.Value)
	if config.Op == kmsg.IncrementalAlterConfigOpDelete {
		delete(g, name)
		return nil
	}
	if err := checkConfig(name, value); err != nil {
		return err
	}
	switch items := list(g.get(name)); {
	case config.Op == kmsg.IncrementalAlterConfigOpSet:
		g[name] = value
	case config.Op == kmsg.IncrementalAlterConfigOpAppend && name == cleanupPolicy:
		g[name] = strings.Join(distinct(append(items, list(value)...)), ",")
	case config.Op == kmsg.IncrementalAlterConfigOpSubtract && name == cleanupPolicy:
		subtracted := func(item string) bool { return slices.Contains(list(value), item) }
		g[name] = strings.Join(slices.DeleteFunc(items, subtracted), ",")
	default:
		return refuse(kerr.InvalidConfig, "%s can only be set or deleted", name)
	}
	return nil
}
