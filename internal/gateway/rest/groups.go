package rest

import (
	"net/http"

	"github.com/weir/weir/internal/service/api"
)

func (c *call) subscription() api.Subscription {
	return api.Subscription{Topic: c.PathValue("topic"), Group: c.PathValue("group")}
}

func listGroups(c *call) error {
	groups, err := c.namespace.Groups(c.Context())
	return c.reply(http.StatusOK, groups, err)
}

func getGroup(c *call) error {
	group, err := c.namespace.Group(c.Context(), c.subscription())
	return c.reply(http.StatusOK, group, err)
}

func join(c *call) error {
	var request api.Join
	if err := c.decode(&request); err != nil {
		return err
	}
	assignment, err := c.namespace.Join(c.Context(), c.subscription(), request)
	return c.reply(http.StatusCreated, assignment, err)
}

func heartbeat(c *call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	assignment, err := c.namespace.Heartbeat(c.Context(), c.subscription(), c.PathValue("member"))
	return c.reply(http.StatusOK, assignment, err)
}

func leave(c *call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	return c.done(c.namespace.Leave(c.Context(), c.subscription(), c.PathValue("member")))
}

func checkpoint(c *call) error {
	var request api.Checkpoint
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.done(c.namespace.Checkpoint(c.Context(), c.subscription(), request))
}

func resetGroup(c *call) error {
	var request api.Reset
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.done(c.namespace.ResetGroup(c.Context(), c.subscription(), request))
}

func deleteGroup(c *call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	return c.done(c.namespace.DeleteGroup(c.Context(), c.PathValue("group")))
}
