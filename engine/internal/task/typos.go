package task

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/plan"
)

const (
	// A field is taken to be misspelt once events have come for this long without it.
	typoPatience = 5 * time.Second
	// The names to suggest come from the first events.
	typoSample   = 1000
	maxTypoNames = 1000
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
		message := fmt.Sprintf("%s: no event has had the field %q", field.Place, field.Name())
		if nearest, ok := t.nearest(field.Name()); ok {
			message += fmt.Sprintf("; the nearest name seen is %q", nearest)
		}
		logger.Warn(message)
	}
}

func (t *typos) nearest(to string) (nearest string, ok bool) {
	least := 0
	for name := range t.names {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(to))
		if !ok || distance < least || distance == least && name < nearest {
			nearest, least, ok = name, distance, true
		}
	}
	return nearest, ok
}
