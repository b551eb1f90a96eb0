package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
)

func (c *conn) syncGroup(r *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	assignments := map[string][]byte{}
	for _, a := range r.GroupAssignment {
		assignments[a.MemberID] = a.MemberAssignment
	}
	synced, err := hub.KafkaSynced{}, c.allowGroup(access.Listen, r.Group)
	if err == nil {
		expected := hub.KafkaSynced{Family: text(r.ProtocolType), Protocol: text(r.Protocol)}
		synced, err = c.hub.SyncKafka(c.ctx, member(r.Group, r.MemberID, r.InstanceID, r.Generation), expected, assignments)
	}
	return &kmsg.SyncGroupResponse{
		ErrorCode: groupCode(err), ProtocolType: nullable(synced.Family), Protocol: nullable(synced.Protocol), MemberAssignment: synced.Assignment,
	}
}

func member(group, id string, instance *string, generation int32) hub.KafkaMember {
	return hub.KafkaMember{Group: group, ID: id, Instance: text(instance), Generation: generation}
}
