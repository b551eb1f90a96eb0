package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/jsonline"
	"github.com/weir/weir/internal/service/api"
)

func (a *app) consumeCommand() *cobra.Command {
	var (
		request   api.Consume
		partition int32
		meta      bool
		group     string
	)
	command := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's events",
		Long:  "Print a topic's bodies, one a line and in arrival order, from the oldest to the present end.",
		Args:  argCount(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			request.Topic = args[0]
			if command.Flags().Changed("partition") {
				request.Partitions = []int32{partition}
			}
			if command.Flags().Changed("group") && group == "" {
				return mistakef("--group needs a name")
			}
			return a.consume(command.Context(), request, group, meta)
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&request.Follow, "follow", "f", false, "wait for new events, until stopped")
	flags.StringVar(&request.From, "from", api.Earliest,
		"start at `PLACE`: earliest, latest, an offset, or a time of arrival")
	flags.Int32Var(&partition, "partition", 0, "read only partition `N`")
	flags.BoolVar(&meta, "meta", false, "print each event as JSON, with its partition, offset, key, times and headers")
	flags.StringVar(&group, "group", "",
		"read as a member of the consumer group `NAME`, from its checkpoints; --from is for a new group")
	command.MarkFlagsMutuallyExclusive("group", "partition")
	return a.withNamespaceFlags(command)
}

func (a *app) consume(ctx context.Context, request api.Consume, group string, meta bool) (err error) {
	consumer := api.Consumer{Started: func(api.Cursor, uint64) {}, Events: a.printer(meta), Notice: a.notice}
	if group != "" {
		err = a.consumeAsMember(ctx, &member{
			in: api.Subscription{Topic: request.Topic, Group: group}, request: request, to: consumer,
		})
	} else {
		bookmark := api.NewBookmark(request)
		err = a.ask(ctx, func(namespace api.Namespace) error {
			request, consumer := bookmark.Resume(consumer)
			return namespace.Consume(ctx, request, consumer)
		})
	}
	if request.Follow && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (a *app) notice(message string) { a.sayf("weir: %s", message) }

// printer writes events to stdout, one a line.
func (a *app) printer(meta bool) func([]event.Event) error {
	var lines []byte
	return func(events []event.Event) error {
		lines = lines[:0]
		for i := range events {
			if meta {
				lines = api.AppendRecord(lines, &events[i])
			} else {
				lines = jsonline.AppendLine(lines, events[i].Body)
			}
		}
		_, err := a.stdout.Write(lines)
		return err
	}
}
