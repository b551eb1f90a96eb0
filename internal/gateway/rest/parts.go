package rest

import (
	"net/http"

	"github.com/weir/weir/internal/service/api"
)

func getStatus(c *call) error {
	status, err := c.namespace.Status(c.Context())
	return c.reply(http.StatusOK, status, err)
}

func getGraph(c *call) error {
	links, err := c.namespace.Graph(c.Context())
	return c.reply(http.StatusOK, links, err)
}

func getPipeline(c *call) error {
	pipeline, err := c.namespace.Pipeline(c.Context(), c.PathValue("pipeline"))
	return c.reply(http.StatusOK, pipeline, err)
}

func check(c *call) error {
	var revised api.Revision
	if err := c.decode(&revised); err != nil {
		return err
	}
	checked, err := c.namespace.Check(c.Context(), c.PathValue("pipeline"), revised)
	return c.reply(http.StatusOK, checked, err)
}

func flush(c *call) error {
	var request api.Flush
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.done(c.namespace.Flush(c.Context(), request.Pipelines))
}

func redrive(c *call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	count, err := c.namespace.Redrive(c.Context(), c.PathValue("part"))
	return c.reply(http.StatusOK, api.Redriven{Count: count}, err)
}

func getState(c *call) error {
	var key *string
	if keys, ok := c.query["key"]; ok {
		key = &keys[0]
	}
	out := c.stream()
	return out.end(c.namespace.State(c.Context(), c.PathValue("pipeline"), key, func(row []byte) error {
		return out.control(api.Control{Row: row})
	}))
}

func replay(c *call) error {
	request := api.Replay{Pipeline: c.PathValue("pipeline")}
	if err := c.decode(&request); err != nil {
		return err
	}
	out := c.stream()
	counts, err := c.namespace.Replay(c.Context(), request, api.ReplayHandler{
		Rows:       out.events,
		Difference: func(d api.Difference) error { return out.control(api.Control{Difference: &d}) },
		Progress:   func(p api.Progress) { out.notify(api.Control{Progress: &p}) },
		Notice:     func(message string) { out.notify(api.Control{Notice: message}) },
	})
	if err == nil {
		out.notify(api.Control{Counts: &counts})
	}
	return out.end(err)
}
