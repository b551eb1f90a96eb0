package tree

import (
	"strings"
	"unicode"

	"github.com/goccy/go-yaml/token"
)

// rejoinColons undoes a fault of the lexer. In a list within braces, as in {brokers: [host:9092]},
// it cuts a value in two at a colon, although YAML does that only where a space follows.
func rejoinColons(tokens token.Tokens) (joined token.Tokens) {
	var open []token.Type // the brackets around the token at hand
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		inList := len(open) > 0 && open[len(open)-1] == token.SequenceStartType
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, t.Type)
		case token.SequenceEndType, token.MappingEndType:
			open = open[:max(0, len(open)-1)]
		}
		if inList && isCutValue(tokens[i:]) {
			rest := tokens[i+2]
			t = token.String(t.Value+":"+rest.Value, t.Origin+":"+rest.Origin, t.Position)
			i += 2
		}
		joined.Add(t)
	}
	return joined
}

// isCutValue reports whether tokens begin with two plain values, and only a colon between them.
func isCutValue(tokens token.Tokens) bool {
	if len(tokens) < 3 || tokens[1].Type != token.MappingValueType {
		return false
	}
	first, rest := tokens[0], tokens[2]
	plain := first.Indicator == token.NotIndicator && rest.Indicator == token.NotIndicator
	spaced := strings.TrimRightFunc(first.Origin, unicode.IsSpace) != first.Origin ||
		strings.TrimLeftFunc(rest.Origin, unicode.IsSpace) != rest.Origin
	return plain && !spaced
}
