package task

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/spelling"
)

const (
	// A field is taken to be misspelt once events have come for this long without it.
	typoPatience = 5 * time.Second
	// The names to suggest come from the first events.
	typoSample    = 1000
	maxTypoNames  = 1000
	maxNamesShown = 12
)

// typos warns, once each, of fields that expressions name but no event has had.
type typos struct {
	sampled int
	names   map[string]bool
	first   time.Time
	warned  map[*event.Field]bool
}

func (t *typos) sample(b *batch) {
	for i := 0; i < len(b.Events) && t.sampled < typoSample; i++ {
		if !b.Prepared.events[i].scanned {
			continue
		}
		if t.sampled++; t.sampled == 1 {
			t.names, t.warned, t.first = map[string]bool{}, map[*event.Field]bool{}, time.Now()
		}
		body, _ := event.Parse(b.Events[i].Body)
		for name := range body.Members() {
			if len(t.names) < maxTypoNames {
				t.names[strings.Clone(name)] = true
			}
		}
	}
}

func (t *typos) ripe() bool { return t.sampled > 0 && time.Since(t.first) >= typoPatience }

func (t *typos) report(p *plan.Pipeline, logger *slog.Logger) {
	if t.sampled == 0 {
		return
	}
	for _, field := range p.Layout.Unseen() {
		if t.warned[field] {
			continue
		}
		t.warned[field] = true
		message, seen := fmt.Sprintf("no event has had the field %q", field.Name()), slices.Sorted(maps.Keys(t.names))
		if nearest, ok := spelling.Nearest(field.Name(), seen); ok {
			message += fmt.Sprintf("; the nearest name seen is %q", nearest)
		} else if len(seen) > 0 {
			message += fmt.Sprintf("; among the names seen are %q", seen[:min(len(seen), maxNamesShown)])
		}
		logger.Warn(message, "at", field.Place)
	}
}
