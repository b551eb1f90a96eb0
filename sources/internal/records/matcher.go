package records

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
)

// fileTask is a file with its bookmark.
type fileTask struct {
	file     entry
	bookmark *bookmark
	listed   bool // the pattern matches it
}

// matcher pairs the files that are there now with the bookmarks.
type matcher struct {
	reader  *fileReader
	listed  []entry
	claimed map[string]fileTask
	lost    []*bookmark // their files are nowhere to be found

	nearby neighbours // indexed when first needed
}

// match finds the file of each bookmark: under its name, or else under another.
func (s *matcher) match() error {
	var moved []*bookmark
	for _, m := range s.reader.bookmarks {
		e, err := s.reader.pattern.stat(m.Name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case s.reader.options.Follow && s.swapped(m, e):
			// Look for the file itself first: its successor may begin the same way.
		case s.claim(m, e):
			continue
		}
		moved = append(moved, m)
	}
	s.findMoved(moved)
	return nil
}

// swapped reports whether another file than m's has taken its name.
func (s *matcher) swapped(m *bookmark, e entry) bool {
	if inode(e.info) != m.Stamp.Inode {
		return true
	}
	return m.held == nil && m.Born != 0 && !m.unchanged(e.info) && birth(s.reader.pattern.path(e.name)) != m.Born
}

// findMoved finds the files that are no longer under their bookmarks' names. Renamed files are claimed
// before any copy is, so that no bookmark takes another's renamed file for a copy of its own.
func (s *matcher) findMoved(moved []*bookmark) {
	var rotated []*bookmark
	for _, candidates := range []func(*bookmark, []string) []entry{s.sameFile, s.copies} {
		moved = slices.DeleteFunc(moved, func(m *bookmark) bool {
			name, names := m.Name, s.knownNames(m)
			found := slices.ContainsFunc(candidates(m, names), func(e entry) bool { return s.claim(m, e) })
			if m.Name != name && !m.Rotated {
				m.Rotated = true
				if slices.Contains(names, family(m.Name)) {
					rotated = append(rotated, m)
				}
			}
			return found
		})
	}
	s.lost = moved
	if s.reader.options.Follow {
		for _, m := range rotated {
			s.claimLaterRotations(m)
		}
	}
}

// claim gives e to m, unless it is taken or is another file. One that cannot be
// read stays with the bookmark of its name, and reading it will say what is wrong.
func (s *matcher) claim(m *bookmark, e entry) bool {
	if _, taken := s.claimed[e.name]; taken {
		return false
	}
	changed := !m.unchanged(e.info)
	if changed {
		err := s.verify(m, e)
		unreadableElsewhere := err != nil && e.name != m.Name
		if errors.Is(err, errOtherFile) || errors.Is(err, fs.ErrNotExist) || unreadableElsewhere {
			return false
		}
	}
	if changed || m.Name != e.name || !m.identified {
		s.identify(m, e)
	}
	s.claimed[e.name] = fileTask{file: e, bookmark: m}
	return true
}

// identify notes in m what its file e can be found by, should it move.
func (s *matcher) identify(m *bookmark, e entry) {
	born, target := birth(s.reader.pattern.path(e.name)), s.reader.pattern.target(e.name)
	s.reader.dirty = s.reader.dirty || m.Name != e.name || m.Born != born || m.Target != target
	m.Name = e.name
	m.Born = born
	m.Target = target
	m.identified = true
}

func (s *matcher) verify(m *bookmark, e entry) error {
	file, err := os.Open(s.reader.pattern.path(e.name))
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := m.resume(file, e.name)
	if err == nil {
		text.close()
	}
	return err
}

// claimLaterRotations bookmarks the files that came and were rotated away after m's,
// while nobody was looking.
func (s *matcher) claimLaterRotations(m *bookmark) {
	since := s.claimed[m.Name].file.info.ModTime()
	for _, e := range s.nearby.byFamily[family(m.Name)] {
		if _, taken := s.claimed[e.name]; !taken && e.name != family(e.name) && e.info.ModTime().After(since) {
			later := s.start(e, m.Format)
			later.Rotated, later.Former = true, m.Table
		}
	}
}

func (s *matcher) start(e entry, f format) *bookmark {
	m := &bookmark{Name: e.name, Format: f, Stamp: stampOf(e.info)}
	s.identify(m, e)
	s.reader.bookmarks = append(s.reader.bookmarks, m)
	s.claimed[e.name] = fileTask{file: e, bookmark: m}
	s.reader.dirty = true
	return m
}

// formerTables gives the tables of followed files that were truncated or rotated, by the names that they had.
func (s *matcher) formerTables() map[string]*table {
	if !s.reader.options.Follow {
		return nil
	}
	formers := map[string]*table{}
	for _, m := range s.reader.bookmarks {
		if m.Rotated && m.Table != nil {
			formers[family(m.Name)] = m.Table
		}
	}
	for _, m := range s.lost {
		formers[m.Name] = cmp.Or(m.Table, m.Former)
	}
	return formers
}

// tasks bookmarks the new files, and lists all that are to be read: those that were
// rotated away, oldest first, and then the others by name.
func (s *matcher) tasks() []fileTask {
	var tasks []fileTask
	formers := s.formerTables()
	for _, e := range s.listed {
		if _, ok := s.claimed[e.name]; !ok {
			s.start(e, s.reader.options.formatOf(e.name)).Former = formers[e.name]
		}
		t := s.claimed[e.name]
		t.listed = true
		tasks = append(tasks, t)
		delete(s.claimed, e.name)
	}
	for _, t := range s.claimed {
		if t.bookmark.Rotated {
			tasks = append(tasks, t)
		}
	}
	slices.SortFunc(tasks, func(a, b fileTask) int {
		switch {
		case a.bookmark.Rotated && b.bookmark.Rotated:
			return cmp.Or(a.file.info.ModTime().Compare(b.file.info.ModTime()), cmp.Compare(a.file.name, b.file.name))
		case a.bookmark.Rotated:
			return -1
		case b.bookmark.Rotated:
			return 1
		}
		return cmp.Compare(a.file.name, b.file.name)
	})
	return tasks
}
