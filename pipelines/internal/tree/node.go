// Package tree reads YAML into plain nodes that know their place. Aliases, merge
// keys and environment variables are resolved, and YAML's traps are reported.
package tree

import (
	"strconv"
	"strings"

	"github.com/weir/weir/pipelines/internal/report"
)

// Kind is what a node holds. The numbers are stored in definitions.
type Kind uint8

// Broken stands for a value whose mistake has been reported: readers pass over it in silence.
const (
	Null Kind = iota
	Scalar
	List
	Map
	Broken
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a map", "a mistake"}[k]
}

// Style is how a scalar was written.
type Style uint8

// Block is a scalar under | or >.
const (
	Plain Style = iota
	Quoted
	Block
)

// Node is one value. An alias shares its anchor's node, so nodes never change.
type Node struct {
	report.Place
	Kind Kind
	// Text is a scalar's text with its variables filled in. For Null it is
	// the word that was written, if any.
	Text    string
	Items   []*Node
	Entries []Entry

	Style Style
	// Commented says that a comment cut the scalar's line short.
	Commented bool

	written   string     // Text before variables were filled in
	variables []variable // those that the environment gave
	weight    int        // about the bytes that it would take with no aliases
	depth     int
}

// Entry is one key of a map. No two entries of a map have the same key.
type Entry struct {
	Key   *Node
	Value *Node
}

// Find gives the entry of a map with this key. n may be nil.
func (n *Node) Find(key string) (Entry, bool) {
	if n != nil {
		for _, entry := range n.Entries {
			if entry.Key.Text == key {
				return entry, true
			}
		}
	}
	return Entry{}, false
}

// Follow goes down a path like "pattern.1.when" as far as it leads.
func (e Entry) Follow(path string) Entry {
	if path == "" {
		return e
	}
	if whole, ok := e.Value.Find(path); ok { // a key may have dots of its own
		return whole
	}
	first, rest, _ := strings.Cut(path, ".")
	if next, ok := e.Value.Find(first); ok {
		return next.Follow(rest)
	}
	index, err := strconv.Atoi(first)
	switch {
	case err == nil && index >= 0 && index < len(e.Value.Items):
		item := e.Value.Items[index]
		return Entry{item, item}.Follow(rest)
	case err == nil || e.Value.Kind == List: // a lone item, or a list that stands for its key
		return e.Follow(rest)
	}
	return e
}

// Written gives a scalar as the file has it, which shows nothing of the environment.
func (n *Node) Written() string {
	if n.FromEnvironment() {
		return n.written
	}
	return n.Text
}

// Quote gives Written in quotes, for a message.
func (n *Node) Quote() string { return report.Quote(n.Written()) }

// FromEnvironment reports whether some of a scalar's text may be a secret.
func (n *Node) FromEnvironment() bool { return len(n.variables) > 0 }
