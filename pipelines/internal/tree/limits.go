package tree

import (
	"github.com/goccy/go-yaml/token"

	"github.com/weir/weir/pipelines/internal/report"
)

// The limits of a file.
const (
	MaxBytes = 2 << 20
	// MaxExpanded bounds what aliases add, in bytes of keys and values.
	MaxExpanded = 4 << 20
	MaxDepth    = 100
	// MaxTokens bounds the keys, values and marks between them, each of which takes the parser hundreds of bytes.
	MaxTokens = 1_000_000
	// MaxKeys bounds one indented map, and MaxEmpty the keys and items with no
	// value. The parser's time grows with the square of either.
	MaxKeys  = 5000
	MaxEmpty = 5000
)

// withinLimits checks depth and width before the parser spends time on them.
func (b *builder) withinLimits(tokens token.Tokens) bool {
	type level struct{ column, keys int }
	var levels []level
	var brackets []token.Type
	empty := 0
	enter := func(column int) *level {
		for len(levels) > 0 && levels[len(levels)-1].column > column {
			levels = levels[:len(levels)-1]
		}
		if len(levels) == 0 || levels[len(levels)-1].column < column {
			levels = append(levels, level{column: column})
		}
		return &levels[len(levels)-1]
	}
	for i, t := range tokens {
		switch {
		case i == MaxTokens:
			b.report.Errorf(b.source.locate(t),
				"the file has more than the limit of %d keys, values and marks between them", MaxTokens)
			return false
		case t.Type == token.MappingStartType || t.Type == token.SequenceStartType:
			brackets = append(brackets, t.Type)
		case t.Type == token.MappingEndType || t.Type == token.SequenceEndType:
			brackets = brackets[:max(len(brackets)-1, 0)]
		case t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType:
			enter(t.Position.Column)
		case t.NextType() == token.MappingValueType && len(brackets) == 0:
			current := enter(t.Position.Column)
			current.keys++
			if current.keys > MaxKeys {
				b.report.Errorf(b.source.locate(t), "this map has more than the limit of %d keys", MaxKeys)
				return false
			}
		}
		if lacksValue(t, brackets) {
			empty++
			if empty > MaxEmpty {
				b.report.Errorf(b.source.locate(t),
					"the file has more than the limit of %d keys and items with no value", MaxEmpty)
				return false
			}
		}
		if len(levels)+len(brackets) > MaxDepth {
			b.tooDeep(b.source.locate(t))
			return false
		}
	}
	return true
}

// lacksValue reports whether t is a key or a dash after which no value comes.
func lacksValue(t *token.Token, brackets []token.Type) bool {
	isKey := t.NextType() == token.MappingValueType
	next := following(t)
	if isKey {
		next = following(next)
	}
	switch {
	case next == nil:
		return false
	case len(brackets) > 0:
		opensEntry := t.Type == token.MappingStartType || t.Type == token.CollectEntryType
		if opensEntry && next.Type != token.MappingEndType && brackets[len(brackets)-1] == token.MappingStartType {
			next, isKey = following(next), true
		}
		if !isKey || next == nil {
			return false
		}
		return next.Type == token.CollectEntryType || next.Type == token.MappingEndType
	case isKey && next.Type == token.SequenceEntryType: // a list may start right under its key
		return next.Position.Column < t.Position.Column
	}
	return (isKey || t.Type == token.SequenceEntryType) && next.Position.Column <= t.Position.Column
}

func following(t *token.Token) *token.Token {
	if t.Type == token.CommentType {
		return nil
	}
	for t = t.Next; t != nil && t.Type == token.CommentType; {
		t = t.Next
	}
	return t
}

func (b *builder) tooDeep(at report.Place) {
	b.report.Errorf(at, "values are nested deeper than the limit of %d levels", MaxDepth)
	b.overLimit = true
}
