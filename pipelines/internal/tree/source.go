package tree

import (
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml/token"

	"github.com/weir/weir/pipelines/internal/report"
)

// Source is the lines of a file. A nil Source has none.
type Source [][]rune

func newSource(text string) Source {
	var source Source
	for line := range strings.SplitSeq(text, "\n") {
		source = append(source, []rune(line))
	}
	return source
}

func (s Source) String() string {
	lines := make([]string, len(s))
	for i, line := range s {
		lines[i] = string(line)
	}
	return strings.Join(lines, "\n")
}

func (s Source) line(number int) []rune {
	if number < 1 || number > len(s) {
		return nil
	}
	return s[number-1]
}

// maxDrift is how far from its reported column a token is looked for.
const maxDrift = 200

// locate gives a token's place. The lexer's columns drift after tags, tabs and
// trailing spaces, so the token's text is looked for around the one it gives.
func (s Source) locate(t *token.Token) report.Place {
	at := report.Place{Line: max(t.Position.Line, 1), Column: max(t.Position.Column, 1)}
	first, _, _ := strings.Cut(strings.TrimSpace(t.Origin), "\n")
	line, text := s.line(at.Line), []rune(first)
	for drift := range maxDrift {
		for _, start := range [...]int{at.Column - 1 - drift, at.Column - 1 + drift} {
			if start >= 0 && start+len(text) <= len(line) && slices.Equal(line[start:start+len(text)], text) {
				at.Column = start + 1
				return at
			}
		}
	}
	return at
}

// maxEscape is the most characters of quoting and escaping between two of a scalar's own.
const maxEscape = 10

// Within gives the place of a byte of a scalar as written, through quotes,
// escapes and folded lines. Past the text's end it gives the place just after it.
func (s Source) Within(n *Node, offset int) report.Place {
	text := strings.TrimRightFunc(n.Written(), unicode.IsSpace)
	next := n.Place
	switch n.Style {
	case Quoted:
		next.Column++
	case Block:
		next = report.Place{Line: n.Line + 1, Column: 1}
	}
	for i, r := range text {
		if unicode.IsSpace(r) {
			continue
		}
		at, ok := s.seek(next, r)
		if !ok {
			return n.Place
		}
		if i >= offset {
			return at
		}
		next = report.Place{Line: at.Line, Column: at.Column + 1}
	}
	return next
}

func (s Source) seek(at report.Place, want rune) (report.Place, bool) {
	for skipped := 0; at.Line <= len(s) && skipped <= maxEscape; at.Column++ {
		switch line := s.line(at.Line); {
		case at.Column > len(line):
			at = report.Place{Line: at.Line + 1}
		case line[at.Column-1] == want:
			return at, true
		case !unicode.IsSpace(line[at.Column-1]):
			skipped++
		}
	}
	return at, false
}
