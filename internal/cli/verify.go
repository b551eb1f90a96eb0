package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/status"
)

func (a *app) verifyCommand() *cobra.Command {
	var asJSON bool
	var salvage string
	command := a.withNamespaceFlags(&cobra.Command{
		Use:   "verify",
		Short: "Check a store for damage, and salvage what is whole",
		Long: `Read every batch, record and blob of state, and check that no offset is missing. Damage is
named by topic, partition and offsets, and the exit status is then 1.

A hub that is running goes on meanwhile. A store that is stopped is not changed,
and is checked even if it is too damaged to open.`,
		Args: argCount(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("salvage") && salvage == "" {
				return mistakef("--salvage needs the name of a new data folder")
			}
			report, err := a.verify(command.Context(), salvage)
			switch {
			case err != nil:
			case asJSON:
				err = writeJSON(a.stdout, report)
			default:
				_, err = a.stdout.Write(verifyReportText(report, salvage))
			}
			if err == nil && report.Damaged() {
				return exit(exitFailure)
			}
			return err
		},
	})
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().StringVar(&salvage, "salvage", "", "copy all that is whole into the new data folder `DIR`")
	return command
}

func (a *app) verify(ctx context.Context, salvage string) (status.VerifyReport, error) {
	switch {
	case len(a.kafka) > 0:
		return status.VerifyReport{}, service.ErrVerifyOnKafka
	case salvage != "" && (a.hub != "" || a.namespace != ""):
		return status.VerifyReport{}, mistakef("--salvage copies a whole data folder, and takes neither --hub nor --namespace")
	case salvage != "":
		return node.Salvage(ctx, a.options(), salvage)
	}
	conn, err := a.connect(ctx, false)
	if err != nil {
		return status.VerifyReport{}, err
	}
	report, err := conn.Verify(ctx)
	return report, errors.Join(err, conn.Close())
}

func verifyReportText(v status.VerifyReport, salvagedTo string) []byte {
	var text bytes.Buffer
	list := func(heading string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintln(&text, heading)
			for _, line := range lines {
				fmt.Fprintln(&text, " ", line)
			}
			text.WriteByte('\n')
		}
	}
	var damage, earlier, advice []string
	for _, d := range v.Damage {
		damage = append(damage, damageText(d))
		if d.Afterwards != "" && !slices.Contains(advice, d.Afterwards) {
			advice = append(advice, d.Afterwards)
		}
	}
	if v.Unlisted > 0 {
		damage = append(damage, "and "+counted(int64(v.Unlisted), "further place"))
	}
	for _, d := range v.Salvaged {
		earlier = append(earlier, damageText(d))
	}
	if len(v.Files) > 0 {
		advice = append(advice, "The last commits may be lost beyond what is listed. "+
			"Sinks take new IDs, and may deliver their last events again.")
	}
	list("Damaged files:", v.Files)
	list("Damaged or lost:", damage)
	list("Lost before:", earlier)

	whole := fmt.Sprintf("%s in %s, %s and %s of state, %s",
		counted(v.Whole.Events, "event"), counted(v.Whole.Topics, "topic"),
		counted(v.Whole.Records, "record"), counted(v.Whole.Blobs, "blob"), bytesText(v.Whole.Bytes))
	switch {
	case salvagedTo != "":
		list("In the new folder:", advice)
		fmt.Fprintf(&text, "Salvaged %s. Go on with --data %s.\n", whole, shellWord(salvagedTo))
	case !v.Damaged():
		fmt.Fprintf(&text, "The store is whole: %s.\n", whole)
	default:
		if v.Whole != (status.Inventory{}) {
			fmt.Fprintf(&text, "Whole: %s.\n", whole)
		}
		fmt.Fprintln(&text, "The store is damaged. "+
			"Restore a backup, or stop Weir and copy what is whole with weir verify --salvage DIR.")
	}
	return text.Bytes()
}

func damageText(d status.Damage) string {
	if d.Span != nil {
		d.What = fmt.Sprintf("topic %q, partition %d, offsets %d to %d", d.Topic, d.Partition, d.First, d.Last)
	}
	return fmt.Sprintf("namespace %s, %s: %s", d.Namespace, d.What, d.Cause)
}
