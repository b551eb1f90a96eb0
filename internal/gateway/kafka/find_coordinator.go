package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
)

func (c *conn) findCoordinator(r *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	const group, transaction = 0, 1
	var err error = kerr.InvalidRequest
	switch r.CoordinatorType {
	case group:
		err = c.allowGroup(access.Listen, r.CoordinatorKey)
	case transaction:
		err = c.allowTransactions()
	}
	if err != nil {
		return &kmsg.FindCoordinatorResponse{ErrorCode: code(err), NodeID: -1, Port: -1}
	}
	host, port := c.advertised()
	return &kmsg.FindCoordinatorResponse{NodeID: brokerID, Host: host, Port: port}
}
