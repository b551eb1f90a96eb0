package rest

import (
	"net/http"

	"github.com/weir/weir/internal/service/api"
)

func listTopics(c *call) error {
	topics, err := c.namespace.Topics(c.Context())
	return c.reply(http.StatusOK, topics, err)
}

func getTopic(c *call) error {
	topic, err := c.namespace.Topic(c.Context(), c.PathValue("topic"))
	return c.reply(http.StatusOK, topic, err)
}

func createTopic(c *call) error {
	topic := api.NewTopic{Partitions: 1}
	if err := c.decode(&topic); err != nil {
		return err
	}
	return c.reply(http.StatusCreated, topic, c.namespace.CreateTopic(c.Context(), topic))
}

func deleteTopic(c *call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	return c.done(c.namespace.DeleteTopic(c.Context(), c.PathValue("topic")))
}
