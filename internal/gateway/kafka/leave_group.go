package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub/group"
)

func (c *conn) leaveGroup(r *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	err := c.allowGroup(access.Listen, r.Group)
	if err == nil && r.Version < 3 {
		err = c.namespace.Groups.LeaveKafka(group.KafkaMember{Group: r.Group, ID: r.MemberID})
	}
	response := &kmsg.LeaveGroupResponse{ErrorCode: groupCode(err)}
	if err != nil {
		return response
	}
	for _, m := range r.Members {
		err := c.namespace.Groups.LeaveKafka(group.KafkaMember{
			Group: r.Group, ID: m.MemberID, Instance: text(m.InstanceID),
		})
		response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{
			MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: groupCode(err),
		})
	}
	return response
}
