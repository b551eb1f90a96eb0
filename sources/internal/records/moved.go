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

// knownNames gives the names beside which m's file may lie now: its own and, if that
// is a link, the link's target then and now. It indexes their folders.
func (s *matcher) knownNames(m *bookmark) []string {
	if s.nearby.folders == nil {
		s.nearby = neighbours{map[string]bool{}, map[uint64][]entry{}, map[string][]entry{}}
		for _, e := range s.listed {
			s.nearby.byInode[inode(e.info)] = append(s.nearby.byInode[inode(e.info)], e)
		}
	}
	names := []string{m.Name}
	for _, target := range []string{m.Target, s.reader.pattern.target(m.Name)} {
		if target != "" && !slices.Contains(names, target) {
			names = append(names, target)
		}
	}
	for _, known := range names {
		s.index(filepath.Dir(known))
	}
	return names
}

func (s *matcher) index(folder string) {
	if s.nearby.folders[folder] {
		return
	}
	s.nearby.folders[folder] = true
	entries := s.reader.pattern.within(folder)
	slices.SortFunc(entries, func(a, b entry) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	for _, e := range entries {
		s.nearby.byInode[inode(e.info)] = append(s.nearby.byInode[inode(e.info)], e)
		s.nearby.byFamily[family(e.name)] = append(s.nearby.byFamily[family(e.name)], e)
	}
}

// sameFile lists the names that m's very file has now.
func (s *matcher) sameFile(m *bookmark, _ []string) (found []entry) {
	if m.Stamp.Inode == 0 {
		return nil
	}
	for _, e := range s.nearby.byInode[m.Stamp.Inode] {
		if s.keptInode(m, e) {
			found = append(found, e)
		}
	}
	return found
}

// keptInode reports whether e, which has m's inode, is the same file. File
// systems give the inode of a deleted file to the next new one.
func (s *matcher) keptInode(m *bookmark, e entry) bool {
	if m.held != nil {
		return true // an open file keeps its inode
	}
	born := birth(s.reader.pattern.path(e.name))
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
func (s *matcher) copies(m *bookmark, names []string) []entry {
	var fresh, others []entry
	for _, known := range names {
		relatives := s.nearby.byFamily[family(known)]
		for _, e := range relatives[:min(len(relatives), maxRelatives)] {
			switch {
			case !mayBeCopy(e.name, known, m.Rotated):
			case s.reader.options.Follow && m.Stamp.Modified != 0 && e.info.ModTime().UnixNano() >= m.Stamp.Modified:
				fresh = append(fresh, e) // before its successor, which may begin the same way
			default:
				others = append(others, e)
			}
		}
	}
	if successor, err := s.reader.pattern.stat(m.Name); err == nil {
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
