package rest

import (
	"cmp"
	"net/http"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/service/api"
)

func listQueues(c *call) error {
	queues, err := c.namespace.Queues(c.Context())
	return c.reply(http.StatusOK, queues, err)
}

func getQueue(c *call) error {
	queue, err := c.namespace.Queue(c.Context(), c.PathValue("queue"))
	return c.reply(http.StatusOK, queue, err)
}

// receive waits for the quota first, so that no lock runs out meanwhile.
func receive(c *call) error {
	limit, maxErr := c.number("max", 1, 1, queue.MaxReceive)
	wait, waitErr := c.wait()
	if err := cmp.Or(maxErr, waitErr, c.decode(&struct{}{})); err != nil {
		return err
	}
	if err := c.grant.Wait(c.Context()); err != nil {
		return err
	}
	deliveries, err := c.namespace.Receive(c.Context(), c.PathValue("queue"), int(limit), wait)
	events := make([]event.Event, len(deliveries))
	for i := range deliveries {
		events[i] = deliveries[i].Event
	}
	c.grant.Sent(access.Measure(events))
	return c.reply(http.StatusOK, api.Received{Events: deliveries}, err)
}

func settle(how api.Verb) func(*call) error {
	return func(c *call) error {
		var request api.Settle
		if err := c.decode(&request); err != nil {
			return err
		}
		settled, err := c.namespace.Settle(c.Context(), c.PathValue("queue"), how, request)
		return c.reply(http.StatusOK, settled, err)
	}
}
