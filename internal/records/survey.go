package records

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// maxRelatives is how many files of a like name are searched for one that was renamed.
const maxRelatives = 32

var rotationSuffix = regexp.MustCompile(`(?i)([._-]\d[\d._-]*)?(\.gz|\.zst)?$`)

// family is what app.log, app.log.1 and app.log-20260102.gz have in common.
func family(name string) string { return rotationSuffix.ReplaceAllString(name, "") }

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

	// The files that a renamed one may be among. They are indexed when first needed.
	folders  map[string]bool
	byInode  map[uint64][]entry
	byFamily map[string][]entry
}

// match finds the file of each mark: under its name, or else under another.
func (s *survey) match() error {
	var moved, rotated []*mark
	for _, m := range s.marks {
		e, err := s.pattern.stat(m.Name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case s.options.Follow && inode(e.info) != m.Stamp.Inode:
			// Look for the file itself first: its successor may begin the same way.
		case s.claim(m, e):
			continue
		}
		moved = append(moved, m)
	}
	for _, m := range moved {
		name, wasRotated := m.Name, m.Rotated
		if !slices.ContainsFunc(s.candidates(m), func(e entry) bool { return s.claim(m, e) }) {
			s.lost = append(s.lost, m)
		} else if m.Name != name {
			if m.Rotated = true; !wasRotated && family(m.Name) == name {
				rotated = append(rotated, m)
			}
		}
	}
	if s.options.Follow {
		for _, m := range rotated {
			s.claimLaterRotations(m)
		}
	}
	return nil
}

// claim gives e to m, unless it is taken or is another file. One that cannot be
// read stays with the mark of its name, and reading it will say what is wrong.
func (s *survey) claim(m *mark, e entry) bool {
	if _, taken := s.claimed[e.name]; taken {
		return false
	}
	if !m.unchanged(e.info) {
		if err := s.verify(m, e); errors.Is(err, errOtherFile) || errors.Is(err, fs.ErrNotExist) || err != nil && e.name != m.Name {
			return false
		}
	}
	s.dirty = s.dirty || m.Name != e.name
	m.Name = e.name
	s.claimed[e.name] = task{entry: e, mark: m}
	return true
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

// candidates lists the files that m's may have become, likeliest first.
func (s *survey) candidates(m *mark) []entry {
	if s.folders == nil {
		s.folders, s.byInode, s.byFamily = map[string]bool{}, map[uint64][]entry{}, map[string][]entry{}
		for _, e := range s.listed {
			s.byInode[inode(e.info)] = append(s.byInode[inode(e.info)], e)
		}
	}
	if folder := filepath.Dir(m.Name); !s.folders[folder] {
		s.folders[folder] = true
		entries := s.pattern.beside(m.Name)
		slices.SortFunc(entries, func(a, b entry) int { return b.info.ModTime().Compare(a.info.ModTime()) })
		for _, e := range entries {
			s.byInode[inode(e.info)] = append(s.byInode[inode(e.info)], e)
			s.byFamily[family(e.name)] = append(s.byFamily[family(e.name)], e)
		}
	}
	var found []entry
	// With nothing read, only an open file proves that its inode was not given to another.
	if m.Stamp.Inode != 0 {
		for _, e := range s.byInode[m.Stamp.Inode] {
			if m.Offset > 0 || m.held != nil || family(e.name) == family(m.Name) {
				found = append(found, e)
			}
		}
	}
	if e, err := s.pattern.stat(m.Name); err == nil {
		found = append(found, e)
	}
	relatives := s.byFamily[family(m.Name)]
	return append(found, relatives[:min(len(relatives), maxRelatives)]...)
}

// claimLaterRotations marks the files that came and were rotated away after m's,
// while nobody was looking.
func (s *survey) claimLaterRotations(m *mark) {
	since := s.claimed[m.Name].info.ModTime()
	for _, e := range s.byFamily[family(m.Name)] {
		if _, taken := s.claimed[e.name]; !taken && e.name != family(e.name) && e.info.ModTime().After(since) {
			s.start(e, m.Format).Rotated = true
		}
	}
}

func (s *survey) start(e entry, f format) *mark {
	m := &mark{Name: e.name, Format: f, Stamp: stampOf(e.info)}
	s.marks, s.claimed[e.name], s.dirty = append(s.marks, m), task{entry: e, mark: m}, true
	return m
}

// tasks marks the new files, and lists all that are to be read: those that were
// rotated away, oldest first, and then the others by name.
func (s *survey) tasks() []task {
	var tasks []task
	for _, e := range s.listed {
		if _, ok := s.claimed[e.name]; !ok {
			s.start(e, s.options.formatOf(e.name))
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
