package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub/group"
)

func (c *conn) syncGroup(r *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	assignments := map[string][]byte{}
	for _, a := range r.GroupAssignment {
		assignments[a.MemberID] = a.MemberAssignment
	}
	synced, err := group.KafkaSynced{}, c.allowGroup(access.Listen, r.Group)
	if err == nil {
		expected := group.KafkaSynced{ProtocolType: text(r.ProtocolType), Protocol: text(r.Protocol)}
		who := member(r.Group, r.MemberID, r.InstanceID, r.Generation)
		synced, err = c.namespace.Groups.SyncKafka(c.ctx, who, expected, assignments)
	}
	return &kmsg.SyncGroupResponse{
		ErrorCode:    groupCode(err),
		ProtocolType: nullable(synced.ProtocolType), Protocol: nullable(synced.Protocol), MemberAssignment: synced.Assignment,
	}
}

func member(groupName, id string, instance *string, generation int32) group.KafkaMember {
	return group.KafkaMember{Group: groupName, ID: id, Instance: text(instance), Generation: generation}
}
