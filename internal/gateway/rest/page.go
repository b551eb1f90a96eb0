package rest

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/service/api"
)

// Limits on one page of events.
const (
	DefaultPageEvents = 1000
	MaxPageEvents     = 100_000
	MaxPageBytes      = 4 << 20 // after which a page takes no more
)

var errPageEnds = errors.New("the page ends here")

// sendPage gives the events that there are or, if there are none, the first to come within wait.
func sendPage(c *call, request api.Consume, notices bool) error {
	room, maxErr := c.number("max", DefaultPageEvents, 1, MaxPageEvents)
	wait, waitErr := c.wait()
	if err := cmp.Or(maxErr, waitErr); err != nil {
		return err
	}
	if err := c.grant.Wait(c.Context()); err != nil {
		return err
	}
	var page []byte
	var next api.Cursor
	full := func() bool { return room == 0 || len(page) >= MaxPageBytes }
	consumer := api.Consumer{
		Started: func(from api.Cursor, _ uint64) { next = from },
		Skipped: func(partition int32, offset int64) { next[partition] = offset },
		Notice: func(message string) {
			if notices {
				page, _ = appendControl(page, api.Control{Notice: message})
			}
		},
		Events: func(events []event.Event) error {
			n := 0
			for n < len(events) && !full() {
				page = api.AppendRecord(page, &events[n])
				next[events[n].Partition] = events[n].Offset + 1
				n++
				room--
			}
			c.grant.Sent(access.Measure(events[:n]))
			if request.Follow || full() {
				return errPageEnds
			}
			return nil
		},
	}
	err := c.namespace.Consume(c.Context(), request, consumer)
	if err == nil && len(page) == 0 && wait > 0 {
		ctx, cancel := context.WithTimeoutCause(c.Context(), wait, errPageEnds)
		defer cancel()
		request.From, request.Follow = next.String(), true
		err = c.namespace.Consume(ctx, request, consumer)
	}
	if err != nil && !errors.Is(err, errPageEnds) {
		return err
	}
	c.w.Header().Set(api.NextHeader, next.String())
	c.write(http.StatusOK, jsonLines, page)
	return nil
}
