package records

import (
	"path/filepath"
	"regexp"
	"slices"
)

// maxRelatives is how many files of a like name are searched for one that was renamed.
const maxRelatives = 32

var rotationSuffix = regexp.MustCompile(`(?i)([._-]\d[\d._-]*)?(\.gz|\.zst)?$`)

// family is what app.log, app.log.1 and app.log-20260102.gz have in common.
func family(name string) string { return rotationSuffix.ReplaceAllString(name, "") }

// neighbours indexes the files that a moved one may be among.
type neighbours struct {
	folders  map[string]bool
	byInode  map[uint64][]entry
	byFamily map[string][]entry // newest first
}

// homes gives the names beside which m's file may lie now: its own and, if that
// is a link, the link's target then and now. It indexes their folders.
func (s *survey) homes(m *mark) []string {
	if s.folders == nil {
		s.neighbours = neighbours{map[string]bool{}, map[uint64][]entry{}, map[string][]entry{}}
		for _, e := range s.listed {
			s.byInode[inode(e.info)] = append(s.byInode[inode(e.info)], e)
		}
	}
	homes := []string{m.Name}
	for _, target := range []string{m.Target, s.pattern.target(m.Name)} {
		if target != "" && !slices.Contains(homes, target) {
			homes = append(homes, target)
		}
	}
	for _, home := range homes {
		s.index(filepath.Dir(home))
	}
	return homes
}

func (s *survey) index(folder string) {
	if s.folders[folder] {
		return
	}
	s.folders[folder] = true
	entries := s.pattern.within(folder)
	slices.SortFunc(entries, func(a, b entry) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	for _, e := range entries {
		s.byInode[inode(e.info)] = append(s.byInode[inode(e.info)], e)
		s.byFamily[family(e.name)] = append(s.byFamily[family(e.name)], e)
	}
}

// itself lists the names that m's very file has now.
func (s *survey) itself(m *mark, _ []string) (found []entry) {
	if m.Stamp.Inode == 0 {
		return nil
	}
	for _, e := range s.byInode[m.Stamp.Inode] {
		if s.keptInode(m, e) {
			found = append(found, e)
		}
	}
	return found
}

// keptInode reports whether e, which has m's inode, is the same file. File
// systems give the inode of a deleted file to the next new one.
func (s *survey) keptInode(m *mark, e entry) bool {
	if m.held != nil {
		return true // an open file keeps its inode
	}
	born := birth(s.pattern.path(e.name))
	switch {
	case born != 0 && m.Born != 0:
		return born == m.Born
	case m.unchanged(e.info) || family(e.name) == m.Name:
		return true
	case m.Offset == 0:
		return false // nothing is read twice by taking it for new
	case m.Stamp.Modified == 0:
		return true
	case born != 0:
		return born <= m.Stamp.Modified
	}
	// Nothing tells a new file from one that was renamed and added to. If the pattern matches it, lose no rows.
	return !slices.ContainsFunc(s.listed, func(listed entry) bool { return listed.name == e.name })
}

// copies lists the files that may have been made from m's, likeliest first.
func (s *survey) copies(m *mark, homes []string) []entry {
	var fresh, others []entry
	for _, home := range homes {
		relatives := s.byFamily[family(home)]
		for _, e := range relatives[:min(len(relatives), maxRelatives)] {
			switch {
			case !mayBeCopy(e.name, home, m.Rotated):
			case s.options.Follow && m.Stamp.Modified != 0 && e.info.ModTime().UnixNano() >= m.Stamp.Modified:
				fresh = append(fresh, e) // before its successor, which may begin the same way
			default:
				others = append(others, e)
			}
		}
	}
	if successor, err := s.pattern.stat(m.Name); err == nil {
		fresh = append(fresh, successor)
	}
	return append(fresh, others...)
}

// mayBeCopy reports whether rotating or packing the file named original can
// give the one named name, which is of its family. batch.002 is no copy of batch.001.
func mayBeCopy(name, original string, rotated bool) bool {
	if name == original {
		return false
	}
	if rotated && name == family(name) {
		return false // that is the one being written now
	}
	repacked := extension(name) != extension(original) && (compressed(name) || compressed(original))
	return original == family(original) || rotated || repacked
}
