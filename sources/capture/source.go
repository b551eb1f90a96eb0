// Package capture is the source that reads an archive back, in arrival order.
package capture

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/internal/clients/bucket"
)

// maxFiles is how many a run may have to read: years of 5-minute files of a few partitions.
const maxFiles = 5_000_000

type sourceSettings struct {
	bucket.Settings
	Path  string `key:"path" doc:"The template that the files were named by. When absent, that of Event Hubs Capture."`
	Topic string `key:"topic" doc:"Which to read, if the archive has several."`
	Since string `key:"since" doc:"Reads only the events that arrived at this time or later."`
	Until string `key:"until" doc:"Reads only the events that arrived before this time."`
}

// Source declares the capture source.
func Source() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "capture",
		Doc: "Reads an archive of the capture sink, or of Event Hubs Capture, in the order in which its events arrived.\n\n" +
			"Each event is delivered **exactly once**, with its key, headers and time. A later run reads only new files. " +
			"See [capture](connectors/capture.md).",
		Example: "capture:\n  url: s3://archive/weir\n  topic: gps\n  since: 2026-03-01",
	}, func(s sourceSettings, c flow.Checker) flow.Source {
		since, until := checkTime("since", s.Since, event.MinTime, c), checkTime("until", s.Until, event.MaxTime, c)
		if since >= until {
			c.Errorf("until", `"until" must be later than "since"`)
		}
		return &source{s, s.Check(c), archive.CheckTemplate(s.Path, c), since, until}
	})
}

func checkTime(key, text string, absent event.Time, c flow.Checker) event.Time {
	if text == "" {
		return absent
	}
	times, _ := event.NewTimeParser("", time.UTC) // only a pattern can be wrong
	at, err := times.Parse(event.String(text))
	if err != nil {
		c.Errorf(key, "%q takes a time like 2026-03-01 or 2026-03-01T08:00:00Z, not %q", key, text)
		return absent
	}
	return at
}

type source struct {
	settings     sourceSettings
	open         bucket.Opener
	template     archive.Template
	since, until event.Time
}

func (*source) Finite() bool { return true }

func (s *source) Run(ctx context.Context, feed flow.Feed) error {
	b, err := s.open(ctx)
	if err != nil {
		return err
	}
	partitions, err := s.list(ctx, b, feed)
	if err != nil {
		return err
	}
	return (&merger{source: s, bucket: b, feed: feed}).run(ctx, partitions)
}

// entry is a file of the archive.
type entry struct {
	name string
	size int64
	sortKey
}

// sortKey orders the files of a partition.
type sortKey struct{ Second, Offset int64 }

func (r sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(r.Second, other.Second), cmp.Compare(r.Offset, other.Offset))
}

// list gives each partition's files, in order.
func (s *source) list(ctx context.Context, b bucket.Bucket, feed flow.Feed) (map[int32][]entry, error) {
	partitions, found, chosen := map[int32][]entry{}, map[string]bool{}, map[string]bool{}
	files, strays, stray := 0, 0, ""
	err := b.List(ctx, func(name string, size int64) error {
		if _, ok := archive.FormatOf(name); !ok {
			return nil
		}
		before, l, ok := s.template.Parse(name)
		if !ok {
			strays++
			stray = name
			return nil
		}
		origin := strings.Trim(before+"/"+l.Namespace+"/"+l.Topic, "/")
		found[origin] = true
		if s.settings.Topic != "" && !strings.EqualFold(s.settings.Topic, l.Topic) {
			return nil
		}
		chosen[origin] = true
		files++
		if files > maxFiles {
			return fmt.Errorf("%s has over %d files: point the url at the folder of one topic or partition",
				s.settings.URL, maxFiles)
		}
		partitions[l.Partition] = append(partitions[l.Partition], entry{name, size, sortKey{l.Time.Unix(), l.Offset}})
		return nil
	})
	some := func(origins map[string]bool) string {
		return strings.Join(slices.Sorted(maps.Keys(origins))[:min(len(origins), 10)], ", ")
	}
	switch {
	case err != nil:
		return nil, err
	case len(chosen) > 1:
		return nil, fmt.Errorf(`%s has several archives (%s): choose one with "topic" or a longer url`,
			s.settings.URL, some(chosen))
	case files == 0 && len(found) > 0:
		return nil, fmt.Errorf("%s has no archive of the topic %q, only %s", s.settings.URL, s.settings.Topic, some(found))
	case files == 0 && strays > 0:
		return nil, fmt.Errorf(`no file in %s is named like %s, and one is named %s: `+
			`give "path" the template that they were written with`, s.settings.URL, s.template.Text, stray)
	case files == 0 && feed.Cursor() == nil:
		return nil, fmt.Errorf("%s has no .avro, .parquet or .jsonl file", s.settings.URL)
	case strays > 0:
		feed.Logger().Warn("files whose names do not fit the path template are not read", "files", strays, "one", stray)
	}
	for _, entries := range partitions {
		slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(a.compare(b.sortKey), cmp.Compare(a.name, b.name)) })
	}
	return partitions, nil
}
