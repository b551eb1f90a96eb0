package kafka

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// api is a request that the door serves, in every version up to the newest.
type api struct {
	key         int16
	newest      int16
	handle      func(*conn, kmsg.Request) kmsg.Response
	beforeLogin bool // it may come before the client is admitted
}

func serve[Q kmsg.Request, R kmsg.Response](key kmsg.Key, newest int16, handle func(*conn, Q) R) api {
	untyped := func(c *conn, r kmsg.Request) kmsg.Response { return handle(c, r.(Q)) }
	return api{key: key.Int16(), newest: newest, handle: untyped}
}

func (a api) allowBeforeLogin() api {
	a.beforeLogin = true
	return a
}

// apis stops short of the versions that name topics by id, and of those with
// which clients would expect Kafka's newer protocols for groups and transactions.
func apis() map[int16]api {
	all := map[int16]api{}
	for _, a := range []api{
		{key: kmsg.Produce.Int16(), newest: 9}, // see conn.dispatch
		serve(kmsg.Fetch, 12, (*conn).fetch),
		serve(kmsg.ListOffsets, 7, (*conn).listOffsets),
		serve(kmsg.Metadata, 9, (*conn).metadata),
		serve(kmsg.OffsetForLeaderEpoch, 4, (*conn).offsetForLeaderEpoch),

		serve(kmsg.ApiVersions, 3, (*conn).apiVersions).allowBeforeLogin(),
		serve(kmsg.SASLHandshake, 1, (*conn).saslHandshake).allowBeforeLogin(),
		serve(kmsg.SASLAuthenticate, 2, (*conn).saslAuthenticate).allowBeforeLogin(),

		serve(kmsg.FindCoordinator, 3, (*conn).findCoordinator),
		serve(kmsg.JoinGroup, 7, (*conn).joinGroup),
		serve(kmsg.SyncGroup, 5, (*conn).syncGroup),
		serve(kmsg.Heartbeat, 4, (*conn).heartbeat),
		serve(kmsg.LeaveGroup, 4, (*conn).leaveGroup),
		serve(kmsg.OffsetCommit, 8, (*conn).offsetCommit),
		serve(kmsg.OffsetFetch, 7, (*conn).offsetFetch),
		serve(kmsg.OffsetDelete, 0, (*conn).offsetDelete),
		serve(kmsg.DescribeGroups, 5, (*conn).describeGroups),
		serve(kmsg.ListGroups, 4, (*conn).listGroups),
		serve(kmsg.DeleteGroups, 2, (*conn).deleteGroups),

		serve(kmsg.InitProducerID, 4, (*conn).initProducerID),
		serve(kmsg.AddPartitionsToTxn, 3, (*conn).addPartitionsToTxn),
		serve(kmsg.AddOffsetsToTxn, 3, (*conn).addOffsetsToTxn),
		serve(kmsg.TxnOffsetCommit, 3, (*conn).txnOffsetCommit),
		serve(kmsg.EndTxn, 3, (*conn).endTxn),

		serve(kmsg.CreateTopics, 6, (*conn).createTopics),
		serve(kmsg.DeleteTopics, 5, (*conn).deleteTopics),
		serve(kmsg.DeleteRecords, 2, (*conn).deleteRecords),
		serve(kmsg.CreatePartitions, 3, (*conn).createPartitions),
		serve(kmsg.DescribeConfigs, 4, (*conn).describeConfigs),
		serve(kmsg.AlterConfigs, 2, (*conn).alterConfigs),
		serve(kmsg.IncrementalAlterConfigs, 1, (*conn).incrementalAlterConfigs),
	} {
		all[a.key] = a
	}
	return all
}

// apiVersions offers version 0 of everything, even of Produce and Fetch, whose
// oldest versions are refused: librdkafka would otherwise turn features off.
func (c *conn) apiVersions(*kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	for _, key := range slices.Sorted(maps.Keys(c.door.apis)) {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{
			ApiKey: key, MaxVersion: c.door.apis[key].newest,
		})
	}
	return response
}

// tooNew tells a client which version of ApiVersions to try next.
func (c *conn) tooNew(r kmsg.Request) kmsg.Response {
	response := kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode = kerr.UnsupportedVersion.Code
	response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: r.Key(), MaxVersion: c.door.apis[r.Key()].newest}}
	return response
}
