package tree

import (
	"regexp"
	"strconv"
	"strings"
)

// reference matches an escaped "$${", a whole reference, or the start of a faulty one.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{`)

var quotedWords = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// minSecret is the length below which a value cannot be told from a message's own words.
const minSecret = 4

type variable struct{ name, value string }

// fillVariables replaces each ${NAME} and ${NAME:-default} in a scalar.
func (b *builder) fillVariables(n *Node) {
	n.written = n.Text
	n.Text = reference.ReplaceAllStringFunc(n.Text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		name, fallback := parts[1], parts[2]
		switch match {
		case "$${":
			return "${"
		case "${":
			b.report.Errorf(n.Place,
				`"${" starts no variable: write ${NAME} or ${NAME:-default}, or $${ for the text itself`)
			n.Kind = Broken
			return ""
		}
		value, set := b.env(name)
		switch {
		case value == "" && fallback != "":
			return strings.TrimPrefix(fallback, ":-")
		case !set:
			b.report.Errorf(n.Place,
				"the environment variable %q is not set: set it, or give a default as ${%s:-value}", name, name)
			n.Kind = Broken
		}
		n.variables = append(n.variables, variable{name, value})
		return value
	})
}

// Masked gives a scalar as written, with a name of the same length for each
// variable. An expression can be checked in that form without showing a secret.
func (n *Node) Masked() string {
	return reference.ReplaceAllStringFunc(n.written, func(match string) string {
		return strings.Repeat("_", len(match))
	})
}

// Redact takes out of a message what the environment gave to n or to a node
// under it: whole values, and pieces of them that the message quotes.
func (n *Node) Redact(message string) string {
	for _, v := range n.variables {
		name := "${" + v.name + "}"
		message = quotedWords.ReplaceAllStringFunc(message, func(quoted string) string {
			piece, _ := strconv.Unquote(quoted)
			switch {
			case piece == n.Text:
				return strconv.Quote(n.written)
			case len(piece) >= minSecret && strings.Contains(n.Text, piece) && !strings.Contains(n.written, piece):
				return strconv.Quote(name)
			}
			return quoted
		})
		if len(v.value) >= minSecret {
			message = strings.ReplaceAll(message, v.value, name)
		}
	}
	for _, item := range n.Items {
		message = item.Redact(message)
	}
	for _, entry := range n.Entries {
		message = entry.Value.Redact(message)
	}
	return message
}
