package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
)

func (c *conn) heartbeat(r *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	err := c.allowGroup(access.Listen, r.Group)
	if err == nil {
		err = c.namespace.Groups.HeartbeatKafka(member(r.Group, r.MemberID, r.InstanceID, r.Generation))
	}
	return &kmsg.HeartbeatResponse{ErrorCode: groupCode(err)}
}
