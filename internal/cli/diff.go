package cli

import (
	"bufio"
	"fmt"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/service/api"
)

// diffListing prints and counts the differences of a replay.
type diffListing struct {
	w                       *bufio.Writer
	asJSON                  bool
	added, removed, changed int
}

func (l *diffListing) add(d api.Difference) (err error) {
	var text string
	switch {
	case d.Live == nil:
		l.added++
		text = "+ " + string(d.Replayed)
	case d.Replayed == nil:
		l.removed++
		text = "- " + string(d.Live)
	default:
		l.changed++
		text = "~ " + rowLabel(d) + changes(d.Live, d.Replayed)
	}
	if l.asJSON {
		line, err := json.Append(nil, d, 0)
		if err != nil {
			return err
		}
		text = string(line)
	}
	_, err = fmt.Fprintln(l.w, text)
	return err
}

// rowLabel names a row by its key, and by its window or else its time.
func rowLabel(d api.Difference) string {
	label := "at " + d.Time.Format(time.RFC3339Nano)
	row, _ := event.Parse(d.Replayed) // a row with no members has no window
	if start, end := row.Member("window_start"), row.Member("window_end"); !start.IsNil() && !end.IsNil() {
		label = fmt.Sprintf("from %s to %s", start.Bytes(), end.Bytes())
	}
	if d.Key != "" {
		label = fmt.Sprintf("%q %s", d.Key, label)
	}
	return label
}

// changes has a line for each field that differs, or one for the whole row if no field does.
func changes(live, replayed []byte) string {
	var lines strings.Builder
	names, before := members(live)
	newNames, after := members(replayed)
	for _, name := range newNames {
		if _, ok := before[name]; !ok {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if before[name] != after[name] {
			fmt.Fprintf(&lines, "\n    %s: %s -> %s", name, orAbsent(before[name]), orAbsent(after[name]))
		}
	}
	if lines.Len() == 0 {
		return fmt.Sprintf("\n    %s -> %s", live, replayed)
	}
	return lines.String()
}

func members(body []byte) (names []string, texts map[string]string) {
	texts = map[string]string{}
	row, _ := event.Parse(body) // what is not an object has no members
	for name, value := range row.Members() {
		names = append(names, name)
		texts[name] = value.String()
	}
	return names, texts
}

func orAbsent(text string) string {
	if text == "" {
		return "(absent)"
	}
	return text
}
