package engine

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/plan"
)

// CheckRenames refuses a file in which a new part takes the place of a stored
// one, since it would do again all that the other has done. The error is a [Misfit].
func CheckRenames(p *plan.Plan, stored []plan.Part) error {
	e := edit{file: p.Parts(), stored: stored}
	var lines []string
	for _, part := range e.file {
		if !e.isNew(part) {
			continue
		}
		for _, old := range stored {
			if old.Role != part.Role || old.Kind != part.Kind || slices.Contains(p.Removed, old.ID) {
				continue
			}
			now, stays := find(e.file, old)
			if !stays && e.succeeds(part, old) {
				lines = append(lines, describeRename(part, old))
			} else if stays && splitsOff(part, old, now) {
				lines = append(lines, describeSplit(part, now))
			}
		}
	}
	if lines != nil {
		return &Misfit{lines}
	}
	return nil
}

// edit is the parts that a file has, beside those that are stored.
type edit struct{ file, stored []plan.Part }

func find(parts []plan.Part, part plan.Part) (plan.Part, bool) {
	if i := slices.IndexFunc(parts, part.Is); i >= 0 {
		return parts[i], true
	}
	return plan.Part{}, false
}

func (e edit) isNew(part plan.Part) bool  { return !slices.ContainsFunc(e.stored, part.Is) }
func (e edit) isGone(part plan.Part) bool { return !slices.ContainsFunc(e.file, part.Is) }

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(topic string) bool { return slices.Contains(b, topic) })
}

func without(topics, others []string) []string {
	return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return slices.Contains(others, topic) })
}

// succeeds reports whether a new part delivers to where one that is gone did.
func (e edit) succeeds(part, old plan.Part) bool {
	if part.Role == plan.SinkRole || part.Role == plan.QueueRole {
		return overlap(part.Reads, old.Reads) || e.fedAlike(part, old)
	}
	return overlap(part.Writes, old.Writes) || e.readerFollows(part, old)
}

// readerFollows reports whether a stored part has turned from a topic of old to one of part.
func (e edit) readerFollows(part, old plan.Part) bool {
	return slices.ContainsFunc(e.stored, func(was plan.Part) bool {
		now, _ := find(e.file, was)
		return overlap(without(was.Reads, now.Reads), old.Writes) && overlap(without(now.Reads, was.Reads), part.Writes)
	})
}

// fedAlike reports whether the topics of two readers have the same events behind them,
// as when a reader is renamed along with its topic and the pipelines before it.
func (e edit) fedAlike(part, old plan.Part) bool {
	return overlap(upstream(part.Reads, e.file, e.isNew), upstream(old.Reads, e.stored, e.isGone))
}

// upstream lists the topics from which some parts lead to these.
func upstream(topics []string, parts []plan.Part, counts func(plan.Part) bool) (found []string) {
	for len(topics) > 0 {
		var next []string
		for _, writer := range parts {
			if counts(writer) && overlap(writer.Writes, topics) {
				next = append(next, without(writer.Reads, found)...)
			}
		}
		found, topics = append(found, next...), next
	}
	return found
}

// splitsOff reports whether a new part would do from the start what another has done so far, and now leaves to it.
func splitsOff(part, was, now plan.Part) bool {
	switch {
	case part.StartLatest:
		return false
	case part.Role == plan.SinkRole, part.Role == plan.QueueRole:
		return overlap(part.Reads, without(was.Reads, now.Reads))
	}
	sameInput := part.Role == plan.SourceRole || overlap(part.Reads, was.Reads)
	return sameInput && overlap(part.Writes, without(was.Writes, now.Writes))
}

func describeHarm(part plan.Part) string {
	switch {
	case part.StartLatest:
		return "start with nothing, and pass over what the other had yet to read"
	case part.Role == plan.SourceRole:
		return "read its input from the start, and store all events again"
	case part.Role == plan.PipelineRole:
		return "publish the rows of its whole history again"
	}
	return "deliver all events again"
}

func describeRename(part, old plan.Part) string {
	return fmt.Sprintf("%[1]s %[2]s is new, and takes the place of %[1]s %[3]s, "+
		"which the file no longer has. It would %[4]s.\n"+
		"  If it is the same %[1]s, have it go on. Add to %[2]s:  id: %[3]s\n"+
		"  If it is to start anew, delete what is stored of the old one. Add to the file:  removed: [%[3]s]",
		part.Role, part.Name, old.ID, describeHarm(part))
}

func describeSplit(part, other plan.Part) string {
	return fmt.Sprintf("%[1]s %[2]s is new, and takes over a topic from %[1]s %[3]s. It would %[4]s.\n"+
		"  If it is the old %[3]s, have it go on. Add to %[2]s:  id: %[5]s  and give %[3]s another id.\n"+
		"  If it is to start anew, run the file without %[2]s first.",
		part.Role, part.Name, other.Name, describeHarm(part), other.ID)
}
