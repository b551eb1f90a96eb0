package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
)

func (c *conn) listGroups(r *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	response := kmsg.NewPtrListGroupsResponse()
	states := map[string]bool{}
	for _, state := range r.StatesFilter {
		states[strings.ToLower(state)] = true
	}
	for _, g := range c.namespace.Groups.List() {
		status, err := c.namespace.Groups.KafkaStatus(g.Name)
		wanted := len(states) == 0 || states[strings.ToLower(string(status.State))]
		if err == nil && wanted && c.allowGroup(access.Listen, g.Name) == nil {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{
				Group: g.Name, ProtocolType: status.ProtocolType, GroupState: string(status.State),
			})
		}
	}
	return response
}
