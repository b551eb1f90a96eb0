package formula

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/weir/weir/internal/spelling"
)

// The limits on one expression.
const (
	maxTextSize = 256 << 10
	maxNodes    = 20_000
)

// bareCount stands in for the name in count(), which expr's parser refuses
// without arguments. It is as long as the name, so positions stay true.
const bareCount = "$ount"

func parse(text string) (ast.Node, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return nil, &Error{0, "the expression is empty"}
	case len(text) > maxTextSize:
		return nil, &Error{0, fmt.Sprintf("the expression is longer than %d KB", maxTextSize>>10)}
	}
	config := conf.CreateNew()
	config.MaxNodes = maxNodes
	tree, err := parser.ParseWithConfig(renameBareCounts(text), config)
	if err != nil {
		return nil, syntaxError(text, err)
	}
	var tidy tidier
	ast.Walk(&tree.Node, &tidy)
	if tidy.nodes > maxNodes {
		return nil, &Error{0, tooManyNodes}
	}
	return tree.Node, nil
}

var tooManyNodes = fmt.Sprintf("the expression has more than %d parts; "+
	"split it over several fields of a set step", maxNodes)

func renameBareCounts(text string) string {
	tokens, err := lexer.Lex(file.NewSource(text))
	if err != nil {
		return text // for the parser to report
	}
	runes := []rune(text)
	for i := 0; i+2 < len(tokens); i++ {
		hasReceiver := i > 0 && tokens[i-1].Is(lexer.Operator, "|", ".", "?.")
		hasNoArgs := tokens[i+1].Is(lexer.Bracket, "(") && tokens[i+2].Is(lexer.Bracket, ")")
		if tokens[i].Is(lexer.Identifier, "count") && hasNoArgs && !hasReceiver {
			copy(runes[tokens[i].From:], []rune(bareCount))
		}
	}
	return string(runes)
}

// tidier gives count() its name back and counts the nodes. The parser shares a
// node between the halves of a < b < c, so a short text can unfold into a huge
// tree. Past the limit the tidier cuts off what it visits, which ends the walk.
type tidier struct{ nodes int }

func (t *tidier) Visit(node *ast.Node) {
	t.nodes++
	if t.nodes > maxNodes {
		*node = nil
	} else if name, args, ok := asCall(*node); ok && name == bareCount {
		ast.Patch(node, &ast.BuiltinNode{Name: "count", Arguments: args})
	}
}

// asCall takes apart the call of a function, be it one of expr's or not.
func asCall(node ast.Node) (name string, args []ast.Node, ok bool) {
	switch call := node.(type) {
	case *ast.BuiltinNode:
		return call.Name, call.Arguments, true
	case *ast.CallNode:
		if callee, ok := call.Callee.(*ast.IdentifierNode); ok {
			return callee.Value, call.Arguments, true
		}
	}
	return "", nil, false
}

func hasCall(tree ast.Node, name string) bool {
	return nil != ast.Find(tree, func(node ast.Node) bool {
		called, _, ok := asCall(node)
		return ok && called == name
	})
}

// syntaxError rewords what expr's parser says, and adds the likely fix.
func syntaxError(text string, err error) *Error {
	cause, ok := errors.AsType[*file.Error](err)
	if !ok {
		return &Error{0, err.Error()}
	}
	offset, message := byteOffset(text, cause.From), cause.Message
	switch {
	case strings.Contains(message, "exceeds maximum"):
		message = tooManyNodes
	case strings.HasSuffix(message, "token EOF"):
		offset = len(strings.TrimRight(text, " \t\r\n"))
		message = fmt.Sprintf("the expression %q ends too soon", spelling.Shorten(text, 60))
	case strings.HasPrefix(message, "unexpected token"):
		token := text[offset:max(offset, byteOffset(text, cause.To))]
		message = fmt.Sprintf("unexpected %q in the expression%s", spelling.Shorten(token, 60), syntaxHint(token))
	case strings.HasPrefix(message, "literal not terminated"):
		message = "text in the expression has no closing quote"
	case strings.Contains(message, "bad number syntax"):
		message += `; a duration is written like duration("5m")`
	case strings.ContainsAny(message, "“”‘’"):
		message += "; text needs straight quotes"
	}
	return &Error{offset, message}
}

func syntaxHint(token string) string {
	switch lower := strings.ToLower(token); {
	case token == "=":
		return `; compare with "=="`
	case token == "&":
		return `; write "&&"`
	case token == "*":
		return "; to count all events, write count()"
	case lower == "is":
		return `; write "== nil" or "!= nil"`
	case lower != token && slices.Contains([]string{"and", "or", "not", "in"}, lower):
		return fmt.Sprintf("; write %q", lower)
	}
	return ""
}

// byteOffset converts one of expr's positions, which count runes.
func byteOffset(text string, runes int) int {
	for offset := range text {
		if runes <= 0 {
			return offset
		}
		runes--
	}
	return len(text)
}
