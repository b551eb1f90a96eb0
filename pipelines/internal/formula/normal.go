package formula

import (
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser/operator"
	"github.com/expr-lang/expr/parser/utils"
)

// normalForm writes an expression the same way whatever its spacing. Aggregates
// and stored state are told apart by this text, so it must keep the meaning and
// stay as it is. expr's own printer does not: it writes (a + b)[1:] as a + b[1:].
func normalForm(node ast.Node) string {
	var p printer
	p.node(node)
	return p.String()
}

type printer struct{ strings.Builder }

func (p *printer) node(node ast.Node) {
	if name, args, ok := asCall(node); ok {
		p.list(name+"(", args, ")")
		return
	}
	switch n := node.(type) {
	case *ast.FloatNode:
		text := strconv.FormatFloat(n.Value, 'g', -1, 64)
		p.WriteString(text)
		if !strings.ContainsAny(text, ".e") {
			p.WriteString(".0")
		}
	case *ast.UnaryNode:
		p.WriteString(strings.Replace(n.Operator, "not", "not ", 1))
		p.operand(n.Node, isPrimary(n.Node))
	case *ast.BinaryNode:
		p.operand(n.Left, standsBare(n.Left, n.Operator, operator.Left))
		p.WriteString(" " + n.Operator + " ")
		p.operand(n.Right, standsBare(n.Right, n.Operator, operator.Right))
	case *ast.ConditionalNode:
		p.part(n.Cond, " ? ")
		p.part(n.Exp1, " : ")
		p.part(n.Exp2, "")
	case *ast.ChainNode:
		p.node(n.Node)
	case *ast.MemberNode:
		p.receiver(n.Node)
		if name, ok := n.Property.(*ast.StringNode); ok && utils.IsValidIdentifier(name.Value) {
			p.WriteString("." + name.Value)
		} else {
			p.list("[", []ast.Node{n.Property}, "]")
		}
	case *ast.SliceNode:
		p.receiver(n.Node)
		p.WriteString("[")
		p.part(n.From, ":")
		p.part(n.To, "]")
	case *ast.CallNode:
		p.node(n.Callee)
		p.list("(", n.Arguments, ")")
	case *ast.PredicateNode:
		p.predicate(n.Node)
	case *ast.ArrayNode:
		p.list("[", n.Nodes, "]")
	case *ast.MapNode:
		p.list("{", n.Pairs, "}")
	case *ast.PairNode:
		_, isText := n.Key.(*ast.StringNode)
		p.operand(n.Key, isText)
		p.WriteString(": ")
		p.part(n.Value, "")
	case *ast.VariableDeclaratorNode:
		p.WriteString("let " + n.Name + " = ")
		p.part(n.Value, "; ")
		p.node(n.Expr)
	case *ast.SequenceNode:
		last := len(n.Nodes) - 1
		for _, part := range n.Nodes[:last] {
			p.part(part, "; ")
		}
		p.part(n.Nodes[last], "")
	default:
		p.WriteString(node.String())
	}
}

func (p *printer) operand(node ast.Node, bare bool) {
	if bare {
		p.node(node)
		return
	}
	p.WriteString("(")
	p.node(node)
	p.WriteString(")")
}

// part writes node, if there is one, where any operator may stand, and then a separator.
func (p *printer) part(node ast.Node, then string) {
	if node != nil {
		p.operand(node, !isCompound(node))
	}
	p.WriteString(then)
}

func (p *printer) list(open string, nodes []ast.Node, end string) {
	p.WriteString(open)
	for i, node := range nodes {
		if i > 0 {
			p.WriteString(", ")
		}
		p.part(node, "")
	}
	p.WriteString(end)
}

func (p *printer) receiver(node ast.Node) {
	switch node.(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode:
		p.operand(node, false)
	default:
		p.operand(node, isPrimary(node))
	}
}

// predicate keeps an object at the start of body from being read as the predicate's braces.
func (p *printer) predicate(body ast.Node) {
	text := normalForm(body)
	if isCompound(body) || strings.HasPrefix(text, "{") {
		text = "(" + text + ")"
	}
	p.WriteString(text)
}

func isCompound(node ast.Node) bool {
	switch node.(type) {
	case *ast.ConditionalNode, *ast.VariableDeclaratorNode, *ast.SequenceNode:
		return true
	}
	return false
}

func isPrimary(node ast.Node) bool {
	switch node.(type) {
	case *ast.UnaryNode, *ast.BinaryNode:
		return false
	}
	return !isCompound(node)
}

// standsBare reports whether node needs no parentheses on that side of the operator outer.
func standsBare(node ast.Node, outer string, side operator.Associativity) bool {
	around := operator.Binary[outer]
	switch n := node.(type) {
	case *ast.UnaryNode:
		return operator.Unary[n.Operator].Precedence > around.Precedence
	case *ast.BinaryNode:
		if own := operator.Binary[n.Operator].Precedence; own != around.Precedence {
			return own > around.Precedence && n.Operator != "??"
		}
		return side == around.Associativity && around.Precedence != operator.Binary["=="].Precedence
	}
	return !isCompound(node)
}
