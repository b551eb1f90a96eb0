// Package aside describes events that a part sets aside, as late or failed.
package aside

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/spelling"
)

// maxReason keeps a reason that quotes its event from doubling the event's size.
const maxReason = 1024

const reasonHeader, stepHeader = "weir-reason", "weir-step"

// Note says why and where an event was set aside. It travels in headers.
type Note struct {
	Reason string
	Step   string
	Origin string // topic/partition/offset, or a description of a row that a step made
	// Entry tells the part where a redriven event goes back in. Empty means that it cannot.
	Entry string
}

func (n *Note) headers() map[string]*string {
	return map[string]*string{reasonHeader: &n.Reason, stepHeader: &n.Step, "weir-origin": &n.Origin, "weir-entry": &n.Entry}
}

// Attach replaces any note on e with n.
func (n Note) Attach(e *event.Event) {
	Detach(e)
	n.Reason = spelling.Shorten(n.Reason, maxReason)
	values := n.headers()
	for _, name := range []string{reasonHeader, stepHeader, "weir-origin", "weir-entry"} {
		if value := *values[name]; value != "" {
			e.Headers = append(e.Headers, event.Header{Name: name, Value: []byte(value)})
		}
	}
}

// Detach takes the note off e, and gives e headers of its own.
func Detach(e *event.Event) (n Note) {
	values := n.headers()
	e.Headers = slices.DeleteFunc(slices.Clone(e.Headers), func(h event.Header) bool {
		value, ours := values[h.Name]
		if ours {
			*value = string(h.Value)
		}
		return ours
	})
	return n
}

// Origin names where e was read.
func Origin(e *event.Event) string { return fmt.Sprintf("%s/%d/%d", e.Topic, e.Partition, e.Offset) }

// Restore gives e the place that Origin named, or none if a step made it.
func (n Note) Restore(e *event.Event) {
	e.Topic, e.Partition, e.Offset = "", 0, 0
	if parts := strings.Split(n.Origin, "/"); len(parts) == 3 {
		partition, _ := strconv.ParseInt(parts[1], 10, 32)
		e.Offset, _ = strconv.ParseInt(parts[2], 10, 64)
		e.Topic, e.Partition = parts[0], int32(partition)
	}
}

// ReturnTopic is the hidden topic through which a part, and no other reader, gets its failed events again.
func ReturnTopic(part string) string { return log.InternalPrefix + "redrive." + part }
