package tree

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/token"

	"github.com/weir/weir/pipelines/internal/report"
)

var (
	keyAndValue  = regexp.MustCompile(`^(\s*(?:- +)*([\w.$-]+):\s+)(\S.*?)\s*$`)
	negatedField = regexp.MustCompile(`^!\s*([A-Za-z_][\w.]*)\s*($|[,}\]#])`)
	quotedText   = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'`)
	standardTag  = regexp.MustCompile(`^!!(str|int|float|bool|null|map|seq)$`)
	secretKey    = regexp.MustCompile(`(?i)(key|password|secret|token|authorization)"?:`)
)

// repairTags reports each value that starts with "!", and makes plain text of it.
func (b *builder) repairTags(tokens token.Tokens) (repaired bool) {
	previous := 0
	for _, t := range tokens {
		// What follows the first tag of a line may be the rest of its expression.
		if t.Type != token.TagType || standardTag.MatchString(t.Value) || t.Position.Line == previous {
			continue
		}
		at := b.source.locate(t)
		line := b.source.line(at.Line)
		if at.Column > len(line) || line[at.Column-1] != '!' {
			continue
		}
		value, fix := `"!"`, `write "not" in its place`
		if m := negatedField.FindStringSubmatch(string(line[at.Column-1:])); m != nil && !b.mayHoldSecret(at) {
			value, fix = report.Quote(strings.TrimRight(m[0], ",}]# ")), "write "+report.Quote("not "+m[1])
		}
		b.report.Errorf(at, "YAML reads %s at the start of a value as a tag: %s, or put the value in quotes", value, fix)
		line[at.Column-1] = '_'
		b.repaired[at] = true
		previous, repaired = at.Line, true
	}
	return repaired
}

// repairLine reports a syntax error. If its cause is the value on that line, it
// takes the value out and reports true.
func (b *builder) repairLine(at report.Place, message string) bool {
	line := string(b.source.line(at.Line))
	if indentedWithTab(line) {
		for i, line := range b.source {
			if indentedWithTab(string(line)) {
				tab := report.Place{Line: i + 1, Column: slices.Index(line, '\t') + 1}
				b.report.Errorf(tab, "this line is indented with a tab: YAML needs spaces")
			}
		}
		return false
	}
	before, _, hasNoBreakSpace := strings.Cut(line, "\u00a0")
	if hasNoBreakSpace && !strings.ContainsAny(before, `"'#`) { // in quotes or a comment it would do no harm
		space := report.Place{Line: at.Line, Column: utf8.RuneCountInString(before) + 1}
		b.report.Errorf(space, "this is a no-break space, as in text from a web page: YAML needs a plain one")
		return false
	}
	if m := keyAndValue.FindStringSubmatch(line); m != nil {
		start := report.Place{Line: at.Line, Column: utf8.RuneCountInString(m[1]) + 1}
		if cause := trap(m[3]); cause != "" && at.Column >= start.Column {
			if !b.repaired[start] {
				b.report.Errorf(at, "the value of %q %s", m[2], cause)
			}
			b.source[at.Line-1], b.repaired[start] = []rune(m[1]+"_"), true
			return !opensBrackets(m[3])
		}
	}
	b.report.Errorf(at,
		"this is not valid YAML (%s): "+
			"check the indentation, colons, quotes and brackets here and on the lines beside it", message)
	return false
}

// mayHoldSecret reports whether a message must not quote the value at this place.
func (b *builder) mayHoldSecret(at report.Place) bool {
	line := b.source.line(at.Line)
	before := line[min(max(at.Column-maxDrift, 0), len(line)):min(at.Column, len(line))]
	return secretKey.MatchString(string(before))
}

func indentedWithTab(line string) bool {
	return strings.HasPrefix(strings.TrimLeft(line, " "), "\t") && strings.TrimSpace(line) != ""
}

// opensBrackets reports whether a value in brackets goes on below its line.
func opensBrackets(value string) bool {
	bare := quotedText.ReplaceAllString(value, "")
	return strings.ContainsAny(value[:1], "{[") &&
		strings.Count(bare, "{")+strings.Count(bare, "[") > strings.Count(bare, "}")+strings.Count(bare, "]")
}

// trap says why YAML cannot read a value, or gives "" if the value seems sound.
func trap(value string) string {
	const quoteIt = "put the whole value in single quotes"
	bare, comment, _ := strings.Cut(quotedText.ReplaceAllString(value, `""`), " #")
	bare = strings.TrimSpace(bare)
	switch first := value[0]; {
	case first == '{' || first == '[':
		return bracketTrap(bare, comment)
	case first == '"' || first == '\'':
		if !strings.HasPrefix(bare, `""`) {
			return "opens a quote that its line does not close"
		}
		if bare != `""` {
			return "goes on after its closing quote: " + quoteIt
		}
	case strings.ContainsRune("@`%*&|>,", rune(first)) && strings.Trim(bare, "|>+-") != "" && !anchorOrAlias.MatchString(bare),
		strings.HasPrefix(value, "- "):
		return fmt.Sprintf("starts with %q, which has a meaning in YAML: %s", value[:1], quoteIt)
	case strings.Contains(value+" ", ": "):
		return `holds ": ", which YAML reads as the end of a key: ` + quoteIt
	}
	return ""
}

var anchorOrAlias = regexp.MustCompile(`^(&[\w-]+( |$)|\*[\w-]+$)`)

func bracketTrap(bare, comment string) string {
	const fix = "put that value in quotes, or write one key a line with no braces"
	switch {
	case strings.Contains(bare, "${"):
		return `has "${" inside braces or brackets, where it needs quotes: write "${NAME}"`
	case strings.ContainsAny(comment, "}]"):
		return `holds " #", which starts a comment in YAML: ` + fix
	case opensBrackets(bare):
		return fmt.Sprintf("opens a %q that is not closed, or holds a value that needs quotes", bare[:1])
	case !strings.HasSuffix(bare, "}") && !strings.HasSuffix(bare, "]"):
		return "goes on after its closing bracket: put the whole value in single quotes"
	}
	return `lacks a comma, or holds a value with ": ", a comma or a bracket in it: ` + fix
}

// Unfinished reports whether text stops inside parentheses or a string.
func Unfinished(text string) bool {
	bare := quotedText.ReplaceAllString(text, "")
	return strings.Count(bare, "(") > strings.Count(bare, ")") || strings.Contains(bare, `"`)
}
