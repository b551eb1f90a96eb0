package rest

import (
	"cmp"
	"net/http"
	"time"

	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/browse"
)

// Limits on a search or chart of a topic.
const (
	defaultFound, maxFound = 50, 1000
	defaultClip            = 2 << 10 // bytes; max times clip may come to MaxPageBytes
	defaultCharted         = 10_000

	defaultSpan, minSpan, maxSpan = 5 * time.Minute, time.Second, 366 * 24 * time.Hour
)

func (c *call) selection() (api.Selection, error) {
	partitions, err := c.partitions()
	return api.Selection{
		Topic: c.PathValue("topic"), From: c.query.Get("from"), Partitions: partitions, Where: c.query.Get("where"),
	}, err
}

func search(c *call) error {
	selection, selectionErr := c.selection()
	newest, newestErr := c.flag("newest", false)
	most, maxErr := c.number("max", defaultFound, 1, maxFound)
	clip, clipErr := c.number("clip", defaultClip, 1, MaxPageBytes/max(most, 1))
	if err := cmp.Or(selectionErr, newestErr, maxErr, clipErr); err != nil {
		return err
	}
	if err := c.grant.Wait(c.Context()); err != nil {
		return err
	}
	found, err := c.namespace.Search(c.Context(), api.Search{
		Selection: selection, Newest: newest, Max: int(most), Clip: int(clip),
	})
	c.grant.Sent(found.Load())
	return c.reply(http.StatusOK, found, err)
}

func getChart(c *call) error {
	selection, selectionErr := c.selection()
	events, maxErr := c.number("max", defaultCharted, 1, browse.MaxEvents)
	if err := cmp.Or(selectionErr, maxErr); err != nil {
		return err
	}
	plot := api.ChartRequest{
		Selection: selection, Value: c.query.Get("value"), By: c.query.Get("by"), Time: c.query.Get("time"),
		Events: int(events),
	}
	chart, err := c.namespace.Chart(c.Context(), plot)
	return c.reply(http.StatusOK, chart, err)
}

func getRate(c *call) error {
	span, err := c.duration("span", defaultSpan, minSpan, maxSpan)
	if err != nil {
		return err
	}
	rate, err := c.namespace.Rate(c.Context(), c.PathValue("topic"), span)
	return c.reply(http.StatusOK, rate, err)
}
