package tree

import (
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/pipelines/internal/report"
)

// builder turns the parser's syntax tree into nodes.
type builder struct {
	report    *report.Report
	env       func(string) (string, bool)
	source    Source
	anchors   map[string]*Node
	repaired  map[report.Place]bool // values that stand in for reported mistakes
	expanded  int                   // the weight of all aliases so far
	overLimit bool
}

func (b *builder) document(file *ast.File) *Node {
	var root *Node
	for _, document := range file.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); directive || document.Body == nil {
			continue
		}
		node := b.value(document.Body)
		if root != nil {
			b.report.Errorf(node.Place,
				`a second YAML document starts here: remove the "---", or give each namespace its own file`)
			break
		}
		root = node
	}
	if root == nil {
		return &Node{Kind: Null, Place: fileStart}
	}
	return root
}

func (b *builder) value(syntax ast.Node) *Node {
	if syntax == nil || b.overLimit {
		return &Node{Kind: Null, Place: fileStart}
	}
	switch syntax := syntax.(type) {
	case *ast.MappingNode:
		return b.measure(b.mapping(syntax))
	case *ast.SequenceNode:
		return b.measure(b.list(syntax))
	case *ast.AnchorNode:
		node := b.value(syntax.Value)
		b.anchors[syntax.Name.GetToken().Value] = node
		return node
	case *ast.AliasNode:
		return b.alias(syntax)
	case *ast.TagNode:
		node := *b.value(syntax.Value)
		if syntax.Start.Value == "!!str" && node.Kind <= Scalar {
			node.Kind, node.Style = Scalar, Quoted
		}
		return &node
	}
	node := b.scalar(syntax)
	if node.Kind == Scalar && strings.Contains(node.Text, "${") {
		b.fillVariables(node)
	}
	return b.measure(node)
}

func (b *builder) scalar(syntax ast.Node) *Node {
	t := syntax.GetToken()
	node := &Node{Kind: Scalar, Place: b.source.locate(t), Text: t.Value}
	literal, isBlock := syntax.(*ast.LiteralNode)
	switch {
	case b.repaired[node.Place]:
		node.Kind = Broken
	case isBlock:
		node.Style, node.Text = Block, literal.Value.Value
	case t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType:
		node.Style = Quoted
	case t.Type == token.ImplicitNullType:
		node.Kind, node.Text = Null, ""
	case t.Type == token.NullType:
		node.Kind = Null
	default:
		if strings.Contains(t.Origin, "\t") { // the lexer leaves tabs out of the value
			node.Text = foldLines(t.Origin)
		}
		node.Commented = t.NextType() == token.CommentType && t.Next.Position.Line == node.Line
	}
	return node
}

func foldLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.Join(lines, " ")
}

func (b *builder) measure(n *Node) *Node {
	n.weight = len(n.Text) + 1
	include := func(child *Node) {
		n.weight += child.weight
		n.depth = max(n.depth, child.depth+1)
	}
	for _, item := range n.Items {
		include(item)
	}
	for _, entry := range n.Entries {
		include(entry.Value)
		n.weight += len(entry.Key.Text)
	}
	if n.depth > MaxDepth && !b.overLimit {
		b.tooDeep(n.Place)
	}
	return n
}

func (b *builder) alias(syntax *ast.AliasNode) *Node {
	at, name := b.source.locate(syntax.Start), syntax.Value.GetToken().Value
	node, ok := b.anchors[name]
	if !ok {
		if b.report.Full() {
			return &Node{Kind: Broken, Place: at}
		}
		value, fix := report.Quote("*"+name), "put the value in quotes, or define the anchor first"
		if b.mayHoldSecret(at) {
			value = `a value that starts with "*"`
		} else if nearest, ok := spelling.Nearest(name, slices.Sorted(maps.Keys(b.anchors))); ok {
			fix = "did you mean " + report.Quote("*"+nearest) + "?"
		}
		b.report.Errorf(at, "YAML reads %s as an alias, and no anchor above has that name: %s", value, fix)
		return &Node{Kind: Broken, Place: at}
	}
	b.expanded += node.weight
	if b.expanded > MaxExpanded {
		b.report.Errorf(at, "aliases add more than the limit of %dMB to the file", MaxExpanded>>20)
		b.overLimit = true
	}
	return node
}

func (b *builder) list(syntax *ast.SequenceNode) *Node {
	node := &Node{Kind: List, Place: b.source.locate(syntax.Start)}
	for _, value := range syntax.Values {
		node.Items = append(node.Items, b.value(value))
	}
	if syntax.IsFlowStyle {
		for _, item := range node.Items[:max(len(node.Items)-1, 0)] {
			if item.Kind == Scalar && item.Style == Plain && Unfinished(item.Written()) {
				b.report.Errorf(item.Place, "a comma inside brackets ends this item early: put the whole item in quotes")
				return &Node{Kind: Broken, Place: node.Place}
			}
		}
	}
	return node
}

func (b *builder) mapping(syntax *ast.MappingNode) *Node {
	node := &Node{Kind: Map, Place: b.source.locate(syntax.Start)}
	own := map[string]*Node{}
	var entries []Entry
	for i, pair := range syntax.Values {
		key := b.key(pair.Key)
		if i == 0 && !syntax.IsFlowStyle {
			node.Place = key.Place
		}
		if syntax.IsFlowStyle && pair.Start.Type != token.MappingValueType {
			entries = b.strayWords(key, entries)
			continue
		}
		value := b.value(pair.Value)
		switch first, repeated := own[key.Text]; {
		case key.Kind == Broken:
		case pair.Key.IsMergeKey():
			entries = append(entries, b.merged(value)...)
		case repeated:
			b.report.Errorf(key.Place, "the key %s is already given on line %d: remove one, or join the two",
				key.Quote(), first.Line)
		default:
			own[key.Text] = key
			entries = append(entries, Entry{key, value})
		}
	}
	// A map's own keys win over merged ones, and of those the first wins.
	for _, entry := range entries {
		if own[entry.Key.Text] == nil || own[entry.Key.Text] == entry.Key {
			node.Entries = append(node.Entries, entry)
			own[entry.Key.Text] = node
		}
	}
	return node
}

func (b *builder) key(syntax ast.Node) *Node {
	switch syntax := syntax.(type) {
	case *ast.MappingKeyNode, *ast.AnchorNode, *ast.AliasNode, *ast.TagNode:
		at := b.source.locate(syntax.GetToken())
		b.report.Errorf(at, "this key starts with %q, which has a meaning in YAML: put it in quotes",
			syntax.GetToken().Value)
		return &Node{Kind: Broken, Place: at}
	default:
		return b.scalar(syntax)
	}
}

// strayWords reports a key with no colon inside braces, which is most often the
// rest of the value before it.
func (b *builder) strayWords(key *Node, before []Entry) []Entry {
	if len(before) > 0 {
		switch last := &before[len(before)-1]; {
		case last.Value.Kind == Broken:
			return before
		case last.Value.Kind == Scalar && last.Value.Style == Plain:
			b.report.Errorf(last.Value.Place,
				`a comma inside braces ends the value of %s, and what follows has no ": ": `+
					`put the whole value in quotes, or write one key a line with no braces`, last.Key.Quote())
			last.Value = &Node{Kind: Broken, Place: last.Value.Place}
			return before
		}
	}
	if b.mayHoldSecret(key.Place) {
		key.Text = "…"
	}
	b.report.Errorf(key.Place, "%s has no value: inside braces, write key: value, or use [ ] for a list", key.Quote())
	return append(before, Entry{key, &Node{Kind: Broken, Place: key.Place}})
}

func (b *builder) merged(value *Node) (entries []Entry) {
	sources := []*Node{value}
	if value.Kind == List {
		sources = value.Items
	}
	for _, source := range sources {
		if source.Kind != Map && source.Kind != Broken {
			b.report.Errorf(source.Place, `"<<" merges maps, and this is %s`, source.Kind)
		}
		entries = append(entries, source.Entries...)
	}
	return entries
}
