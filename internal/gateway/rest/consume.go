package rest

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/service/api"
)

// consume answers in one of three ways: server-sent events, one page, or a stream of lines.
func consume(c *call) error {
	follow, followErr := c.flag("follow", false)
	notices, noticesErr := c.flag("notices", true)
	partitions, partitionErr := c.partitions()
	before, beforeErr := c.number("before", 0, 0, math.MaxInt64)
	if err := cmp.Or(followErr, noticesErr, partitionErr, beforeErr); err != nil {
		return err
	}
	request := api.Consume{
		Topic: c.PathValue("topic"), From: c.query.Get("from"), Partitions: partitions, Follow: follow,
		Before: uint64(before),
	}
	serverSent := strings.Contains(c.Header.Get("Accept"), eventStream)
	paged := c.query.Has("max") || c.query.Has("wait")
	switch {
	case paged && (follow || serverSent):
		return api.Errorf(api.Invalid,
			"max and wait ask for one page, so they cannot go with follow or with server-sent events")
	case paged:
		return sendPage(c, request, notices)
	case serverSent:
		return sendEventStream(c, request)
	}
	out := c.stream()
	return out.end(c.namespace.Consume(c.Context(), request, api.Consumer{
		Started: func(from api.Cursor, before uint64) {
			c.w.Header().Set(api.CursorHeader, from.String())
			c.w.Header().Set(api.BeforeHeader, strconv.FormatUint(before, 10))
			_ = out.write(nil, true)
		},
		Events: out.events,
		Notice: func(message string) {
			if notices {
				out.notify(api.Control{Notice: message})
			}
		},
	}))
}
