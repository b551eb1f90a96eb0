package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub/group"
)

func (c *conn) describeGroups(r *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	response := kmsg.NewPtrDescribeGroupsResponse()
	for _, name := range distinct(r.Groups) {
		status, err := group.KafkaGroupStatus{}, c.allowGroup(access.Listen, name)
		if err == nil {
			status, err = c.namespace.Groups.KafkaStatus(name)
		}
		if errors.Is(err, group.ErrNoGroup) {
			status.State, err = "Dead", nil
		}
		g := kmsg.NewDescribeGroupsResponseGroup()
		g.Group, g.ErrorCode = name, groupCode(err)
		g.State, g.ProtocolType, g.Protocol = string(status.State), status.ProtocolType, status.Protocol
		for _, m := range status.Members {
			g.Members = append(g.Members, kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.ID, InstanceID: nullable(m.Instance), ClientID: m.Client, ClientHost: m.Host,
				ProtocolMetadata: m.Metadata, MemberAssignment: m.Assignment,
			})
		}
		response.Groups = append(response.Groups, g)
	}
	return response
}
