package kafka

import (
	"bytes"
	"cmp"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
)

func (c *conn) joinGroup(r *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	host, _, _ := net.SplitHostPort(c.raw.RemoteAddr().String())
	join := group.KafkaJoin{
		KafkaMember: group.KafkaMember{Group: r.Group, ID: r.MemberID, Instance: text(r.InstanceID)},
		Client:      c.client, Host: "/" + host, ProtocolType: r.ProtocolType, TwoSteps: r.Version >= 4,
		Session: duration(r.SessionTimeoutMillis), Rebalance: duration(r.RebalanceTimeoutMillis),
	}
	if join.Rebalance <= 0 {
		join.Rebalance = join.Session
	}
	for _, p := range r.Protocols {
		join.Protocols = append(join.Protocols, group.KafkaProtocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
	}
	joined, err := group.KafkaJoined{}, c.allowGroup(access.Listen, r.Group)
	if err == nil {
		joined, err = c.namespace.Groups.JoinKafka(c.ctx, join)
	}
	response := kmsg.NewPtrJoinGroupResponse()
	response.MemberID = cmp.Or(joined.ID, r.MemberID)
	response.ErrorCode = groupCode(err, errorCode{hub.ErrTimeout, kerr.InvalidSessionTimeout})
	if err != nil {
		return response
	}
	response.Generation, response.LeaderID = joined.Generation, joined.Leader
	response.ProtocolType, response.Protocol = &r.ProtocolType, &joined.Protocol
	for _, m := range joined.Members {
		response.Members = append(response.Members, kmsg.JoinGroupResponseMember{
			MemberID: m.ID, InstanceID: nullable(m.Instance), ProtocolMetadata: m.Metadata,
		})
	}
	return response
}
