package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show topics, lag, counts, and what open windows wait for",
		Args:  argCount(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			var s api.Status
			err := a.ask(command.Context(), func(namespace api.Namespace) (err error) {
				s, err = namespace.Status(command.Context())
				return err
			})
			switch {
			case err != nil:
				return err
			case asJSON:
				return writeJSON(a.stdout, s)
			}
			_, err = a.stdout.Write(statusText(s))
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return a.withNamespaceFlags(command)
}

func statusText(s api.Status) []byte {
	var text bytes.Buffer
	state := "not running"
	if s.Running {
		state = "running"
	}
	fmt.Fprintf(&text, "Namespace %s is %s.\n\n", s.Namespace, state)
	if s.Trouble != "" {
		fmt.Fprintf(&text, "Events are refused: %s.\n\n", s.Trouble)
	}
	_ = writeTopics(&text, s.Topics) // a buffer takes all
	if len(s.Parts) > 0 {
		text.WriteByte('\n')
		lines := newTable(&text)
		lines.row("PART", "ROLE", "STATE", "LAG", "READ", "WRITTEN", "LATE", "FAILED")
		for _, part := range s.Parts {
			c := part.Total
			lines.row(part.Name, string(part.Role), partState(part), humanize.Comma(part.Lag),
				humanize.Comma(c.Read), humanize.Comma(c.Written), humanize.Comma(c.Late), humanize.Comma(c.Failed))
		}
		_ = lines.Flush()
	}
	for _, part := range s.Parts {
		writeNotes(&text, part)
	}
	return text.Bytes()
}

func partState(part status.Part) string {
	switch {
	case part.Trouble != "":
		return "in trouble"
	case part.Running:
		return cmp.Or(string(part.Activity), "running")
	}
	return "stopped"
}

// writeNotes tells what the table has no room for: above all, why rows have not come out yet.
func writeNotes(w io.Writer, part status.Part) {
	var notes []string
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if part.Trouble != "" {
		add("Trouble: %s", part.Trouble)
	}
	if part.Transaction != nil {
		add("It is held by the open Kafka %s.", part.Transaction)
		add("It goes on when the producer commits or aborts, or the transaction times out.")
	}
	if part.Total.Skipped > 0 {
		add("Skipped %s.", counted(part.Total.Skipped, "record"))
	}
	if part.Total.Expired > 0 {
		add("%s expired before being read.", counted(part.Total.Expired, "event"))
	}
	waiting := false
	for _, step := range part.Steps {
		if step.Waiting == 0 {
			continue
		}
		waiting = true
		due := ""
		if step.Until != nil {
			due = "; the first is due at " + step.Until.Format(time.RFC3339Nano)
		}
		add("Step %d, %s, has %s waiting%s.", step.Number, step.Name, humanize.Comma(step.Waiting), due)
	}
	if waiting && part.Clock != nil {
		add("The clock is at %s.", part.Clock.Format(time.RFC3339Nano))
	}
	if waiting && part.Hold != nil {
		add("It is held by partition %d of %s: %s", part.Hold.Partition, part.Hold.Topic, part.Hold.Advice)
	}
	if len(notes) > 0 {
		fmt.Fprintf(w, "\n%s %s\n", part.Role, part.Name)
	}
	for _, note := range notes {
		fmt.Fprintf(w, "  %s\n", note)
	}
}
