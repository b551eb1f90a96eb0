package operators

import (
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// keyExprs are the expressions that make up the key of a dedupe or a join.
type keyExprs []flow.Expr

// respelled wraps an expression that serves as a key, so that all spellings of one time give the same key.
type respelled struct {
	flow.Expr
	form func(event.Value) event.Value // of text that may be a time
}

// byInstant makes one key of all the spellings of a time.
func byInstant(expr flow.Expr) flow.Expr { return &respelled{expr, event.Value.InstantKey} }

// inUTC is byInstant for a key that rows show. Times that name no zone stay as they are written.
func inUTC(expr flow.Expr) flow.Expr { return &respelled{expr, event.Value.InUTC} }

func (r *respelled) Eval(row *event.Row) (event.Value, error) {
	v, err := r.Expr.Eval(row)
	if v.Kind() == event.KindString && v.MayBeTime() && !row.KeysAsWritten {
		v = r.form(v)
	}
	return v, err
}

func (r *respelled) String() string { return exprText(r.Expr) }

// kinds is a set of the kinds of a key's parts.
type kinds uint

func (k kinds) has(kind event.Kind) bool { return k&(1<<kind) != 0 }

func (k keyExprs) appendKey(key []byte, row *event.Row) (_ []byte, parts kinds, _ error) {
	for _, expr := range k {
		value, err := expr.Eval(row)
		if err != nil {
			return key, parts, err
		}
		parts |= 1 << value.Kind()
		key = value.AppendKey(key)
	}
	return key, parts, nil
}

// show fills row with the key's value and the given members, for weir state.
func (k keyExprs) show(row *event.Row, at event.Time, key []byte, members ...event.Member) {
	parts := make([]event.Value, len(k))
	for i := range parts {
		parts[i], key = event.ReadKey(key)
	}
	value := parts[0]
	if len(parts) > 1 {
		value = event.Array(parts...)
	}
	row.Start(at)
	row.Replace(event.Object(append([]event.Member{{Name: "key", Value: value}}, members...)...))
	row.Key = value.Bytes()
}

func (k keyExprs) String() string {
	texts := make([]string, len(k))
	for i, expr := range k {
		texts[i] = exprText(expr)
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// exprText is the normal form of an expression, which may be absent.
func exprText(expr flow.Expr) string {
	if expr == nil {
		return ""
	}
	return expr.String()
}
