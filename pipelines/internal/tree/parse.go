package tree

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/pipelines/internal/report"
)

// maxRepairs is how many times a file is parsed again to find further mistakes.
const maxRepairs = 25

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
			b.report.Errorf(at,
				"this line is indented with a no-break space, as text copied from a web page can be: "+
					"use plain spaces")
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
		if recover() != nil {
			err = errors.New("the parser gave up without naming a line")
		}
	}()
	tokens := rejoinColons(lexer.Tokenize(b.source.String()))
	if !b.withinLimits(tokens) {
		return nil, false, nil
	}
	if b.repairTags(tokens) {
		return nil, true, nil
	}
	file, err = parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	return file, false, err
}
