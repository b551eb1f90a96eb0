package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/status"
)

// counted gives "1 event" or "1,500 events".
func counted(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// bytesText gives a size as a Weir file would have it, in powers of 1024.
func bytesText(n int64) string {
	return strings.NewReplacer(" ", "", "i", "").Replace(humanize.IBytes(uint64(n)))
}

// countsText accounts for a part's events, leaving out what its role cannot have.
func countsText(role status.Role, c status.Counts) string {
	var terms []string
	add := func(n int64, word string, always bool) {
		if always || n > 0 {
			terms = append(terms, humanize.Comma(n)+" "+word)
		}
	}
	if role != status.Sink {
		add(c.Read, "read", true)
	}
	if role != status.Source {
		add(c.Written, "written", true)
	}
	add(c.Late, "late", role == status.Pipeline)
	add(c.Failed, "failed", role == status.Pipeline)
	add(c.Skipped, "skipped", false)
	add(c.Expired, "expired unread", false)
	return strings.Join(terms, ", ")
}

// printable keeps text that came with an event from breaking a line, or steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// table lines up the cells of its rows.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) { fmt.Fprintln(t, strings.Join(cells, "\t")) }

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// shellWord quotes text, if need be, for a command that the user may copy.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
