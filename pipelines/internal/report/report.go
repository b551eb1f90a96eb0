// Package report collects the mistakes of one file and words their likely fixes.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// MaxNotes is how many mistakes, and how many warnings, are kept for one file.
const MaxNotes = 200

// Place is a position in a file. Both count from 1, the column in characters.
type Place struct {
	Line   int `json:"line"`
	Column int `json:"column"`
}

// Note is one mistake or warning.
type Note struct {
	Place
	Message string
	Warning bool
}

// Report is a set of notes, so a value that is used twice is reported once.
// The zero Report is ready to use.
type Report struct {
	notes            []Note
	errors, warnings int
	raised           int
}

// Errorf notes a mistake.
func (r *Report) Errorf(at Place, format string, args ...any) {
	r.raised++
	r.add(Note{at, fmt.Sprintf(format, args...), false}, &r.errors)
}

// Warnf notes something that is allowed but seldom meant.
func (r *Report) Warnf(at Place, format string, args ...any) {
	r.add(Note{at, fmt.Sprintf(format, args...), true}, &r.warnings)
}

func (r *Report) add(note Note, count *int) {
	note.Message = strings.Map(spaceForControl, note.Message)
	if *count > MaxNotes || slices.Contains(r.notes, note) {
		return
	}
	if *count == MaxNotes {
		note.Message = fmt.Sprintf("more than %d findings: the rest are left out", MaxNotes)
	}
	*count++
	r.notes = append(r.notes, note)
}

// spaceForControl keeps a message on one line, and out of the terminal's controls.
func spaceForControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

// Raised counts the calls to Errorf. It grows even when the mistake was known.
func (r *Report) Raised() int { return r.raised }

// Full reports whether further mistakes are dropped, and so not worth wording.
func (r *Report) Full() bool { return r.errors > MaxNotes }

// Notes gives the notes in the file's order.
func (r *Report) Notes() []Note {
	return slices.SortedStableFunc(slices.Values(r.notes), func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}
