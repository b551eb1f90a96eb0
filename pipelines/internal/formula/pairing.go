package formula

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// Pairing takes apart the condition in text, which reads a row and another event under the field named other.
func (c *Compiler) Pairing(text, place, other string) (p flow.Pairing) {
	whole, tree, err := c.start(text, place)
	if err != nil {
		return p
	}
	for _, needed := range conjuncts(tree) {
		if ours, theirs, ok := whole.equalSides(needed, other); ok {
			watch := c.WatchKeys(place)
			p.Ours = append(p.Ours, whole.keyOf(ours, "", watch))
			p.Theirs = append(p.Theirs, whole.keyOf(theirs, other, watch))
		} else if whole.sideOf(needed, other) == theirSide {
			p.Demands = append(p.Demands, c.newExpr(whole.part(other).resolve(needed), normalForm(needed)))
		} else {
			p.Rest = append(p.Rest, c.newExpr(whole.part("").resolve(needed), normalForm(needed)))
		}
	}
	return p
}

// part gives a resolver for a part of r's expression, in which the field self, if any, stands for the row.
func (r *resolver) part(self string) *resolver {
	return &resolver{compiler: r.compiler, text: r.text, normal: r.normal, place: r.place, self: self}
}

// keyOf compiles one side of an equality, so that sides that match give the same Value.AppendKey.
func (r *resolver) keyOf(node ast.Node, self string, watch *KeyWatch) flow.Expr {
	read, side := r.compiler.Locales.orOfRow(r.part(self).resolve(node).eval), 0
	if self != "" {
		side = 1
	}
	return &expression{normal: normalForm(node), eval: func(row *event.Row) (event.Value, error) {
		v, err := read(row)
		watch.See(side, v, !row.KeysAsWritten)
		return r.compiler.Locales.matchKey(v, row), err
	}}
}

func (r *resolver) equalSides(node ast.Node, other string) (ours, theirs ast.Node, ok bool) {
	equality, ok := node.(*ast.BinaryNode)
	if !ok || equality.Operator != "==" {
		return nil, nil, false
	}
	ours, theirs = equality.Left, equality.Right
	if r.sideOf(ours, other) != ourSide {
		ours, theirs = theirs, ours
	}
	return ours, theirs, r.sideOf(ours, other) == ourSide && r.sideOf(theirs, other) == theirSide
}

type side int

const (
	neitherSide side = iota
	ourSide          // it reads the row without the other event
	theirSide        // it reads the other event and no more
)

func (r *resolver) sideOf(node ast.Node, other string) side {
	part := r.part("")
	switch {
	case hasCall(node, "random") || part.resolve(node).constant || part.err != nil || part.readsAll:
		return neitherSide
	case !slices.Contains(part.reads, other):
		return ourSide
	case slices.ContainsFunc(part.reads, func(name string) bool { return name != other }):
		return neitherSide
	}
	return theirSide
}

// conjuncts splits a condition at each &&.
func conjuncts(node ast.Node) []ast.Node {
	if binary, ok := node.(*ast.BinaryNode); ok && (binary.Operator == "&&" || binary.Operator == "and") {
		return append(conjuncts(binary.Left), conjuncts(binary.Right)...)
	}
	return []ast.Node{node}
}
