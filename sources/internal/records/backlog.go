package records

import "github.com/weir/weir/engine/flow"

// backlog tells the feed which files a pass has yet to read, so that clocks wait for them.
type backlog struct {
	inputs flow.Inputs
	unread map[string]bool
}

func newBacklog(feed flow.Feed) *backlog {
	return &backlog{inputs: flow.InputsOf(feed), unread: map[string]bool{}}
}

// reset begins a pass. It reports whether the pass before left files unread, in which case
// a commit is due, to tell the clocks that they no longer wait for those.
func (b *backlog) reset(tasks []fileTask) (changed bool) {
	changed = len(b.unread) > 0
	for name := range b.unread {
		b.done(name)
	}
	for _, t := range tasks {
		if !t.bookmark.Done || !t.bookmark.unchanged(t.file.info) {
			b.unread[t.file.name] = true
			b.inputs.Behind(t.file.name, true)
		}
	}
	return changed
}

func (b *backlog) done(name string) {
	delete(b.unread, name)
	b.inputs.Behind(name, false)
}
