package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
)

func (c *conn) deleteGroups(r *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	response := kmsg.NewPtrDeleteGroupsResponse()
	for _, name := range distinct(r.Groups) {
		err := c.allowGroup(access.Manage, name)
		if err == nil {
			err = c.namespace.Groups.Delete(name)
		}
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{
			Group: name, ErrorCode: groupCode(err, errorCode{hub.ErrConflict, kerr.NonEmptyGroup}),
		})
	}
	return response
}
