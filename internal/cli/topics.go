package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
)

func (a *app) topicsCommand() *cobra.Command {
	command := &cobra.Command{Use: "topics", Short: "List, create and delete topics"}
	command.AddCommand(a.createTopicCommand(), a.deleteTopicCommand())
	return listing(a, command, api.Namespace.Topics, writeTopics)
}

func (a *app) createTopicCommand() *cobra.Command {
	var topic api.NewTopic
	command := &cobra.Command{
		Use:   "create TOPIC",
		Short: "Create a topic that no file declares",
		Args:  argCount(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			topic.Name = args[0]
			conn, err := a.connect(command.Context(), true)
			if err != nil {
				return err
			}
			err = conn.Do(ctx, func(namespace api.Namespace) error { return namespace.CreateTopic(ctx, topic) })
			return errors.Join(err, conn.Close())
		},
	}
	command.Flags().Int32Var(&topic.Partitions, "partitions", 1, "give it `N` partitions, for good")
	return command
}

func (a *app) deleteTopicCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete TOPIC",
		Short: "Delete a topic that no file declares, with all its events",
		Args:  argCount(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.ask(ctx, func(namespace api.Namespace) error { return namespace.DeleteTopic(ctx, args[0]) })
		},
	}
}

func writeTopics(w io.Writer, topics []api.Topic) error {
	lines := newTable(w)
	lines.row("TOPIC", "PARTITIONS", "EVENTS", "STORED", "KEPT")
	for _, topic := range topics {
		lines.row(topic.Name, strconv.Itoa(len(topic.Partitions)), humanize.Comma(topic.Events),
			bytesText(topic.Bytes), keptText(topic))
	}
	if err := lines.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, holdersText(topics))
	return err
}

// holdersText says for whom retention waits.
func holdersText(topics []api.Topic) (text string) {
	for _, topic := range topics {
		for _, holder := range topic.HeldBy {
			text += fmt.Sprintf("\nRetention of %s is held by %s %s, which has yet to read %s.",
				topic.Name, holder.Role, holder.Part, counted(holder.Unread, "event"))
		}
	}
	if text != "" {
		text += "\n"
	}
	return text
}

func keptText(topic api.Topic) string {
	const day = 24 * time.Hour
	var limits []string
	switch age := time.Duration(topic.Retention * float64(time.Second)); {
	case age == 0:
	case age%day == 0:
		limits = append(limits, strconv.Itoa(int(age/day))+"d")
	default:
		limits = append(limits, age.String())
	}
	if topic.RetentionSize > 0 {
		limits = append(limits, bytesText(topic.RetentionSize))
	}
	if topic.Compact {
		limits = append(limits, "newest of each key")
	}
	if len(limits) == 0 {
		return "forever"
	}
	return strings.Join(limits, ", ")
}
