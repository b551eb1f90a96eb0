package cli

import (
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/segmentio/encoding/json"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
)

func (a *app) queuesCommand() *cobra.Command {
	command := &cobra.Command{Use: "queues", Short: "List queues, and receive and settle their events"}
	command.AddCommand(a.receiveCommand(),
		a.settleCommand(api.Ack, "Settle received events for good"),
		a.settleCommand(api.Nack, "Give received events back"),
		a.settleCommand(api.Renew, "Start the locks of received events afresh"))
	return listing(a, command, api.Namespace.Queues, writeQueues)
}

func writeQueues(w io.Writer, queues []api.Queue) error {
	lines := newTable(w)
	lines.row("QUEUE", "FROM", "BACKLOG", "WAITING", "LOCKED", "DELAYED", "ACKED", "FAILED")
	for _, q := range queues {
		cells := []string{q.Name, q.From}
		for _, n := range []int64{q.Backlog, q.Waiting, q.Locked, q.Delayed, q.Acked, q.Failed} {
			cells = append(cells, humanize.Comma(n))
		}
		lines.row(cells...)
	}
	return lines.Flush()
}

func (a *app) receiveCommand() *cobra.Command {
	var (
		limit int
		wait  api.Duration
	)
	command := &cobra.Command{
		Use:   "receive QUEUE",
		Short: "Lock events, and print each as JSON with its receipt",
		Args:  argCount(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if limit < 1 {
				return mistakef("--max must be at least 1")
			}
			return a.ask(command.Context(), func(namespace api.Namespace) error {
				deliveries, err := namespace.Receive(command.Context(), args[0], limit, time.Duration(wait))
				lines := json.NewEncoder(a.stdout)
				lines.SetEscapeHTML(false)
				for i := 0; err == nil && i < len(deliveries); i++ {
					err = lines.Encode(deliveries[i])
				}
				return err
			})
		},
	}
	command.Flags().IntVar(&limit, "max", 1, "take up to `N` events")
	command.Flags().Var(&wait, "wait", "wait this `DURATION` for the first")
	return command
}

func (a *app) settleCommand(how api.Verb, short string) *cobra.Command {
	var request api.Settle
	command := &cobra.Command{
		Use:   string(how) + " QUEUE RECEIPT...",
		Short: short,
		Args:  argCount(2, -1),
		RunE: func(command *cobra.Command, args []string) error {
			request.Receipts = args[1:]
			return a.ask(command.Context(), func(namespace api.Namespace) error {
				settled, err := namespace.Settle(command.Context(), args[0], how, request)
				if err == nil && len(settled.Lost) > 0 {
					a.sayf("weir: these receipts hold no lock, as it has run out or been used: %s",
						strings.Join(settled.Lost, " "))
					return exit(exitFailure)
				}
				return err
			})
		},
	}
	if how == api.Nack {
		command.Flags().Var(&request.Delay, "delay", "hand them out again only after this `DURATION`")
		command.Flags().StringVar(&request.Reason, "reason", "",
			"the `TEXT` for the dead letter, if this was the last attempt")
	}
	return command
}
