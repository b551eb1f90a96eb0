package rest

import (
	"net/http"
	"strings"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/service/api"
)

// Route is one operation.
//
// Its right is needed on the {topic} of its path, or on the topic that its
// {queue} reads, or else on the whole namespace.
type Route struct {
	Method, Path string
	Right        access.Right // empty if anyone may call it
	Query        []string     // its parameters, beside namespace
	handle       func(*call) error
}

const (
	metricsPath = "/metrics"
	backupPath  = "/api/v1/backup"
	verifyPath  = "/api/v1/verify"
)

// isWeirRoute reports whether Weir defines the route, and not Event Hubs.
func (r *Route) isWeirRoute() bool { return !strings.HasPrefix(r.Path, "/{topic}") }

// Routes lists all that a door serves.
func Routes() []Route {
	const (
		get, post, put, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
		send, listen, manage   = access.Send, access.Listen, access.Manage

		topic = "/api/v1/topics/{topic}"
		group = topic + "/groups/{group}"
		queue = "/api/v1/queues/{queue}"
	)
	query := strings.Fields
	return []Route{
		{get, "/healthz", "", nil, getHealth},
		{get, metricsPath, manage, nil, getMetrics},
		{get, "/api/v1/openapi.yaml", "", nil, getOpenAPI},
		{get, "/api/v1/status", manage, nil, getStatus},
		{get, "/api/v1/graph", manage, nil, getGraph},
		{get, "/api/v1/usage", manage, nil, getUsage},
		{get, backupPath, manage, nil, getBackup},
		{get, verifyPath, manage, nil, getVerifyReport},

		{get, "/api/v1/topics", manage, nil, listTopics},
		{post, "/api/v1/topics", manage, nil, createTopic},
		{get, topic, listen, nil, getTopic},
		{remove, topic, manage, nil, deleteTopic},
		{post, topic + "/events", send, query("key partition publisher meta"), publish},
		{get, topic + "/events", listen, query("from partition follow wait max before notices"), consume},
		{get, topic + "/search", listen, query("from partition where newest max clip"), search},
		{get, topic + "/chart", listen, query("from partition where value by time max"), getChart},
		{get, topic + "/rate", listen, query("span"), getRate},
		{get, topic + "/revoked", manage, nil, listRevoked},
		{put, topic + "/revoked/{publisher}", manage, nil, revoke},
		{remove, topic + "/revoked/{publisher}", manage, nil, resume},

		{get, "/api/v1/groups", manage, nil, listGroups},
		{remove, "/api/v1/groups/{group}", manage, nil, deleteGroup},
		{get, group, listen, nil, getGroup},
		{post, group + "/members", listen, nil, join},
		{post, group + "/members/{member}/heartbeat", listen, nil, heartbeat},
		{remove, group + "/members/{member}", listen, nil, leave},
		{post, group + "/checkpoint", listen, nil, checkpoint},
		{post, group + "/reset", manage, nil, resetGroup},

		{get, "/api/v1/queues", manage, nil, listQueues},
		{get, queue, listen, nil, getQueue},
		{post, queue + "/receive", listen, query("max wait"), receive},
		{post, queue + "/ack", listen, nil, settle(api.Ack)},
		{post, queue + "/nack", listen, nil, settle(api.Nack)},
		{post, queue + "/renew", listen, nil, settle(api.Renew)},

		{post, "/api/v1/flush", manage, nil, flush},
		{get, "/api/v1/pipelines/{pipeline}", manage, nil, getPipeline},
		{post, "/api/v1/pipelines/{pipeline}/check", manage, nil, check},
		{get, "/api/v1/pipelines/{pipeline}/state", manage, query("key"), getState},
		{post, "/api/v1/pipelines/{pipeline}/replay", manage, nil, replay},
		{post, "/api/v1/parts/{part}/redrive", manage, nil, redrive},

		{post, "/{topic}/messages", send, nil, sendMessages},
		{post, "/{topic}/partitions/{partition}/messages", send, nil, sendMessages},
		{post, "/{topic}/publishers/{publisher}/messages", send, nil, sendMessages},
		{get, "/{topic}/revokedpublishers", manage, nil, listRevokedAsAtom},
		{put, "/{topic}/revokedpublishers/{publisher}", manage, nil, revokeAsAtom},
		{remove, "/{topic}/revokedpublishers/{publisher}", manage, nil, resume},
	}
}
