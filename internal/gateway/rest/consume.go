package rest

import (
	"cmp"
	"strconv"

	"github.com/weir/weir/internal/admin"
)

// consume streams a topic's events. With ?notices it also tells, in lines of
// their own, of those that expired before they were read.
func consume(c call) error {
	follow, followErr := c.flag("follow")
	notices, noticesErr := c.flag("notices")
	partition, partitionErr := c.partition()
	before, beforeErr := c.number("before", 64)
	if err := cmp.Or(followErr, noticesErr, partitionErr, beforeErr); err != nil {
		return err
	}
	request := admin.Consume{Topic: c.PathValue("topic"), From: c.URL.Query().Get("from"), Partition: partition, Follow: follow}
	if before != nil {
		request.Before = *before
	}
	out := stream{w: c.w}
	return out.end(c.admin.Consume(c.Context(), request, admin.Consumer{
		Started: func(from admin.Cursor, before uint64) {
			c.w.Header().Set(admin.CursorHeader, from.String())
			c.w.Header().Set(admin.BeforeHeader, strconv.FormatUint(before, 10))
			out.flush()
		},
		Events: out.events,
		Notice: func(message string) {
			if notices {
				out.tell(admin.Remark{Notice: message})
			}
		},
	}))
}
