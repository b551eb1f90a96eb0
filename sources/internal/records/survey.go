package records

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
)

// task is a file with its mark.
type task struct {
	entry
	*mark
	listed bool // the pattern matches it
}

// survey pairs the files that are there now with the marks.
type survey struct {
	*fileReader
	listed  []entry
	claimed map[string]task
	lost    []*mark // their files are nowhere to be found

	neighbours // indexed when first needed
}

// match finds the file of each mark: under its name, or else under another.
func (s *survey) match() error {
	var moved []*mark
	for _, m := range s.marks {
		e, err := s.pattern.stat(m.Name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case s.options.Follow && s.swapped(m, e):
			// Look for the file itself first: its successor may begin the same way.
		case s.claim(m, e):
			continue
		}
		moved = append(moved, m)
	}
	s.trace(moved)
	return nil
}

// swapped reports whether another file than m's has taken its name.
func (s *survey) swapped(m *mark, e entry) bool {
	if inode(e.info) != m.Stamp.Inode {
		return true
	}
	return m.held == nil && m.Born != 0 && !m.unchanged(e.info) && birth(s.pattern.path(e.name)) != m.Born
}

// trace finds the files that have left their marks' names. Renamed files are
// claimed before any copy is, so that no mark takes another's file for its likeness.
func (s *survey) trace(moved []*mark) {
	var rotated []*mark
	for _, candidates := range []func(*mark, []string) []entry{s.itself, s.copies} {
		moved = slices.DeleteFunc(moved, func(m *mark) bool {
			name, homes := m.Name, s.homes(m)
			found := slices.ContainsFunc(candidates(m, homes), func(e entry) bool { return s.claim(m, e) })
			if m.Name != name && !m.Rotated {
				m.Rotated = true
				if slices.Contains(homes, family(m.Name)) {
					rotated = append(rotated, m)
				}
			}
			return found
		})
	}
	s.lost = moved
	if s.options.Follow {
		for _, m := range rotated {
			s.claimLaterRotations(m)
		}
	}
}

// claim gives e to m, unless it is taken or is another file. One that cannot be
// read stays with the mark of its name, and reading it will say what is wrong.
func (s *survey) claim(m *mark, e entry) bool {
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
	s.claimed[e.name] = task{entry: e, mark: m}
	return true
}

// identify notes in m what its file e can be found by, should it move.
func (s *survey) identify(m *mark, e entry) {
	born, target := birth(s.pattern.path(e.name)), s.pattern.target(e.name)
	s.dirty = s.dirty || m.Name != e.name || m.Born != born || m.Target != target
	m.Name = e.name
	m.Born = born
	m.Target = target
	m.identified = true
}

func (s *survey) verify(m *mark, e entry) error {
	file, err := os.Open(s.pattern.path(e.name))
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

// claimLaterRotations marks the files that came and were rotated away after m's,
// while nobody was looking.
func (s *survey) claimLaterRotations(m *mark) {
	since := s.claimed[m.Name].info.ModTime()
	for _, e := range s.byFamily[family(m.Name)] {
		if _, taken := s.claimed[e.name]; !taken && e.name != family(e.name) && e.info.ModTime().After(since) {
			later := s.start(e, m.Format)
			later.Rotated, later.Former = true, m.Table
		}
	}
}

func (s *survey) start(e entry, f format) *mark {
	m := &mark{Name: e.name, Format: f, Stamp: stampOf(e.info)}
	s.identify(m, e)
	s.marks = append(s.marks, m)
	s.claimed[e.name] = task{entry: e, mark: m}
	s.dirty = true
	return m
}

// formerTables gives the tables of followed files that were truncated or rotated, by the names that they had.
func (s *survey) formerTables() map[string]*table {
	if !s.options.Follow {
		return nil
	}
	formers := map[string]*table{}
	for _, m := range s.marks {
		if m.Rotated && m.Table != nil {
			formers[family(m.Name)] = m.Table
		}
	}
	for _, m := range s.lost {
		formers[m.Name] = cmp.Or(m.Table, m.Former)
	}
	return formers
}

// tasks marks the new files, and lists all that are to be read: those that were
// rotated away, oldest first, and then the others by name.
func (s *survey) tasks() []task {
	var tasks []task
	formers := s.formerTables()
	for _, e := range s.listed {
		if _, ok := s.claimed[e.name]; !ok {
			s.start(e, s.options.formatOf(e.name)).Former = formers[e.name]
		}
		t := s.claimed[e.name]
		t.listed = true
		tasks = append(tasks, t)
		delete(s.claimed, e.name)
	}
	for _, t := range s.claimed {
		if t.Rotated {
			tasks = append(tasks, t)
		}
	}
	slices.SortFunc(tasks, func(a, b task) int {
		switch {
		case a.Rotated && b.Rotated:
			return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), cmp.Compare(a.name, b.name))
		case a.Rotated:
			return -1
		case b.Rotated:
			return 1
		}
		return cmp.Compare(a.name, b.name)
	})
	return tasks
}
