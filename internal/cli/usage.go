package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/service/api"
)

func (a *app) usageCommand() *cobra.Command {
	command := &cobra.Command{Use: "usage", Short: "Show what clients have sent and read"}
	return listing(a, command, api.Namespace.Usage, writeUsage)
}

func writeUsage(w io.Writer, usage access.Usage) error {
	fmt.Fprintf(w, "Since %s. A unit is an event of up to 64 KB.\n\n", usage.Since.Format(time.RFC3339))
	lines := newTable(w)
	lines.row("WHO", "EVENTS IN", "BYTES IN", "UNITS IN", "EVENTS OUT", "BYTES OUT", "THROTTLED")
	row := func(who string, m access.Meter) {
		lines.row(who, humanize.Comma(m.In.Events), bytesText(m.In.Bytes), humanize.Comma(m.In.Units),
			humanize.Comma(m.Out.Events), bytesText(m.Out.Bytes), humanize.Comma(m.Throttled))
	}
	row("all", usage.Total)
	for _, name := range slices.Sorted(maps.Keys(usage.Policies)) {
		row("policy "+name, usage.Policies[name])
	}
	for _, name := range slices.Sorted(maps.Keys(usage.Publishers)) {
		row("publisher "+name, usage.Publishers[name])
	}
	return lines.Flush()
}
