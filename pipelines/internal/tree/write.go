package tree

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// plainText is what YAML reads back as it stands, unless it is also ambiguous.
	plainText = regexp.MustCompile(`^(?:[\pL\pN_$(./+]|-\pN)[\pL\pN\pP\pS ]*$`)
	ambiguous = regexp.MustCompile(`: | #|[: ]$|^(?i:null)$|^\.\.\.`)
	oneLine   = regexp.MustCompile(`^[\pL\pN\pP\pS ]*$`)
)

// YAML gives text that parses to a node like n. Variables stand as they were
// written. What was on one line in the file stays so, and comments are lost.
func (n *Node) YAML() string { return strings.Join(n.lines(), "\n") }

func (n *Node) lines() (lines []string) {
	if len(n.Items)+len(n.Entries) == 0 {
		return []string{n.inline(false)}
	}
	under := func(first string, nested []string) {
		for _, line := range nested {
			lines = append(lines, first+line)
			first = "  "
		}
	}
	for _, item := range n.Items {
		if item.bracketed() {
			under("- ", []string{item.inline(true)})
		} else {
			under("- ", item.lines())
		}
	}
	for _, entry := range n.Entries {
		key, value := spell(entry.Key.Text, false)+":", entry.Value
		if len(value.Items)+len(value.Entries) == 0 || value.bracketed() {
			lines = append(lines, strings.TrimSpace(key+" "+value.inline(false)))
		} else {
			lines = append(lines, key)
			under("  ", value.lines())
		}
	}
	return lines
}

// bracketed reports whether n was written on one line, in braces or brackets. The nodes' places tell:
// an indented map starts at its first key, and an indented list has an item a line.
func (n *Node) bracketed() bool {
	if len(n.Entries) > 0 {
		return n.Place != n.Entries[0].Key.Place && n.Line == n.Entries[len(n.Entries)-1].Key.Line
	}
	needsOwnLine := func(item *Node) bool { return item.Kind != Scalar || item.Line != n.Line }
	return len(n.Items) > 0 && !slices.ContainsFunc(n.Items, needsOwnLine)
}

func (n *Node) inline(inBrackets bool) string {
	var parts []string
	switch n.Kind {
	case List:
		for _, item := range n.Items {
			parts = append(parts, item.inline(true))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case Map:
		for _, entry := range n.Entries {
			parts = append(parts, spell(entry.Key.Text, true)+": "+entry.Value.inline(true))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case Scalar:
		if n.FromEnvironment() {
			return spell(n.written, inBrackets)
		}
		return spell(strings.ReplaceAll(n.Text, "${", "$${"), inBrackets)
	}
	return n.Text
}

func spell(text string, inBrackets bool) string {
	breaksBrackets := inBrackets && strings.ContainsAny(text, ",[]{}:?")
	switch {
	case plainText.MatchString(text) && !ambiguous.MatchString(text) && !breaksBrackets:
		return text
	case oneLine.MatchString(text):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(text)
}

// Walk visits n and all under it. A node's path is the keys that lead to it.
func (n *Node) Walk(path string, visit func(path string, n *Node)) {
	visit(path, n)
	for _, item := range n.Items {
		item.Walk(path, visit)
	}
	for _, entry := range n.Entries {
		visit(path, entry.Key)
		entry.Value.Walk(path+"/"+strconv.Quote(entry.Key.Text), visit)
	}
}
