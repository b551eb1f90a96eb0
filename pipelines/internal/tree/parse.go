package tree

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/pipelines/internal/report"
)

// The limits of a file.
const (
	MaxBytes = 2 << 20
	// MaxExpanded bounds the file with every alias written out, in bytes of keys and values.
	MaxExpanded = 4 << 20
	MaxDepth    = 100
	// MaxKeys bounds one indented map, which the parser reads in quadratic time.
	MaxKeys = 5000
	// maxRepairs is how many times a file is parsed again to find further mistakes.
	maxRepairs = 25
)

var fileStart = report.Place{Line: 1, Column: 1}

// Parse reads one YAML document. The root is Broken when the mistakes in r
// leave nothing that can be checked further.
func Parse(file []byte, env func(string) (string, bool), r *report.Report) (*Node, Source) {
	b := &builder{report: r, env: env, anchors: map[string]*Node{}, repaired: map[report.Place]bool{}}
	root := &Node{Kind: Broken, Place: fileStart}
	if !b.read(file) {
		return root, nil
	}
	if parsed := b.parse(); parsed != nil {
		if built := b.document(parsed); !b.overLimit {
			root = built
		}
	}
	return root, b.source
}

func (b *builder) read(file []byte) bool {
	if len(file) > MaxBytes {
		b.report.Errorf(fileStart, "the file is larger than the limit of %dMB", MaxBytes>>20)
		return false
	}
	file, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		b.report.Errorf(fileStart, "the file is not text: %v", err)
		return false
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(file))
	for i, line := range strings.Split(text, "\n") {
		at := report.Place{Line: i + 1, Column: 1}
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			b.report.Errorf(at, "this line is not UTF-8 text: save the file as UTF-8")
			return false
		}
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\u00a0") {
			b.report.Errorf(at, "this line is indented with a no-break space, as text copied from a web page can be: use plain spaces")
			return false
		}
	}
	b.source = newSource(text)
	return true
}

// parse gives the syntax tree, or nil. A value that falls into one of YAML's
// traps is reported and replaced, so that the rest of the file is still checked.
func (b *builder) parse() *ast.File {
	for range maxRepairs {
		file, repaired, err := b.attempt()
		if repaired {
			continue
		}
		if err == nil {
			return file
		}
		at, message := fileStart, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			at, message = b.source.locate(syntax.GetToken()), syntax.GetMessage()
		}
		if !b.repairLine(at, message) {
			break
		}
	}
	return nil
}

func (b *builder) attempt() (file *ast.File, repaired bool, err error) {
	defer func() { // the parser is not ours, and a wrong file must not end a running hub
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	tokens := lexer.Tokenize(b.source.String())
	if !b.withinLimits(tokens) {
		return nil, false, nil
	}
	if b.repairTags(tokens) {
		return nil, true, nil
	}
	file, err = parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	return file, false, err
}

// withinLimits checks depth and width before the parser spends time on them.
func (b *builder) withinLimits(tokens token.Tokens) bool {
	type level struct{ column, keys int }
	var levels []level
	brackets := 0
	enter := func(column int) *level {
		for len(levels) > 0 && levels[len(levels)-1].column > column {
			levels = levels[:len(levels)-1]
		}
		if len(levels) == 0 || levels[len(levels)-1].column < column {
			levels = append(levels, level{column: column})
		}
		return &levels[len(levels)-1]
	}
	for _, t := range tokens {
		switch {
		case t.Type == token.MappingStartType || t.Type == token.SequenceStartType:
			brackets++
		case t.Type == token.MappingEndType || t.Type == token.SequenceEndType:
			brackets = max(brackets-1, 0)
		case t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType:
			enter(t.Position.Column)
		case t.NextType() == token.MappingValueType && brackets == 0:
			current := enter(t.Position.Column)
			if current.keys++; current.keys > MaxKeys {
				b.report.Errorf(b.source.locate(t), "this map has more than the limit of %d keys", MaxKeys)
				return false
			}
		}
		if len(levels)+brackets > MaxDepth {
			b.tooDeep(b.source.locate(t))
			return false
		}
	}
	return true
}

func (b *builder) tooDeep(at report.Place) {
	b.report.Errorf(at, "values are nested deeper than the limit of %d levels", MaxDepth)
	b.overLimit = true
}
