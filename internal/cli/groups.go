package cli

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
)

func (a *app) groupsCommand() *cobra.Command {
	command := &cobra.Command{Use: "groups", Short: "List, reset and delete consumer groups"}
	command.AddCommand(a.resetGroupCommand(), a.deleteGroupCommand())
	return listing(a, command, api.Namespace.Groups, writeGroups)
}

func writeGroups(w io.Writer, groups []api.Group) error {
	lines := newTable(w)
	lines.row("GROUP", "TOPICS", "MEMBERS", "LAG", "EXPIRED")
	for _, group := range groups {
		var topics []string
		var expired int64
		for _, partition := range group.Partitions {
			topics = append(topics, partition.Topic)
			expired += partition.Expired
		}
		name := group.Name
		if quoted := strconv.Quote(name); quoted != `"`+name+`"` { // clients choose these names
			name = quoted
		}
		lines.row(name, strings.Join(slices.Compact(topics), ", "), strconv.Itoa(len(group.Members)),
			humanize.Comma(group.Lag), humanize.Comma(expired))
	}
	return lines.Flush()
}

func (a *app) resetGroupCommand() *cobra.Command {
	var reset api.Reset
	command := &cobra.Command{
		Use:   "reset GROUP TOPIC --to PLACE",
		Short: "Move the checkpoints of a group that has no members",
		Args:  argCount(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, in := command.Context(), api.Subscription{Group: args[0], Topic: args[1]}
			return a.ask(ctx, func(namespace api.Namespace) error { return namespace.ResetGroup(ctx, in, reset) })
		},
	}
	command.Flags().StringVar(&reset.To, "to", "", "move to `PLACE`: earliest, latest, an offset, or a time of arrival")
	command.Flags().Int32SliceVar(&reset.Partitions, "partition", nil, "move only in partition `N`; may be repeated")
	_ = command.MarkFlagRequired("to") // the flag exists
	return command
}

func (a *app) deleteGroupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete GROUP",
		Short: "Delete a group that has no members, with its checkpoints",
		Args:  argCount(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.ask(ctx, func(namespace api.Namespace) error { return namespace.DeleteGroup(ctx, args[0]) })
		},
	}
}
