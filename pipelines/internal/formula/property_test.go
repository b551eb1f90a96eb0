package formula

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
)

// grammar makes random expressions. Each key is a placeholder, and its first list has the forms that end the recursion.
type grammar map[rune][2][]string

func (g grammar) expand(random *rand.Rand, symbol rune, depth int) string {
	forms := g[symbol][0]
	if depth > 0 && random.IntN(5) > 0 {
		forms = g[symbol][1]
	}
	var text strings.Builder
	for _, c := range forms[random.IntN(len(forms))] {
		if _, isSymbol := g[c]; isSymbol {
			text.WriteString("(" + g.expand(random, c, depth-1) + ")")
		} else {
			text.WriteRune(c)
		}
	}
	return text.String()
}

// anything mixes all kinds of values freely.
var anything = grammar{'X': {
	strings.Fields(`n n f one big s digits yes yes none gone gone items o t later $time 0 -1 2.5 "a" true nil duration("1m")`),
	strings.Split(`X+X;X-X;X*X;X/X;X%X;X**X;-X;X<X;X>=X;X==X;X!=X;X<X<X;X&&X;X||X;!X;X??X;X?X:X;X==X?X:X;X in X;X in [1,"a"];X not in 0..9;`+
		`X contains X;X matches "a";X.z;X[X];X[1:];[X,X];{k:X};len(X);abs(X);string(X);max(X,X);round(X,1);split(X,"T");map(X,# ?? X);map(X,X);{(X):X};X[X:X];not X;count(items,# > X)`, ";"),
}}

// wellTyped has no nil, overflow or division by zero, so that expr's own rules are ours.
var wellTyped = grammar{
	'N': {strings.Fields("n f 3 -2 0.5 o.z items[0]"), strings.Split(
		"N+N;N-N;N*N;N/4;n%3+N;-N;abs(N);floor(N);ceil(N);round(N);max(N,N);min(N,N);len(S);len(A);sum(A);P?N:N;indexOf(S,S);count(A,# > N);reduce(A,#acc+#,N)", ";")},
	'S': {strings.Fields(`type digits t "" "x"`), strings.Split(`S+S;upper(S);trim(S);S[1:];S[:-1];P?S:S;replace(S,"2",S);join(split(S,"-"),S)`, ";")},
	'P': {strings.Fields("yes false"), strings.Split(
		"N<N;N>=N;N==N;N<N<=N;S!=S;P&&P;P||P;!P;N in A;S contains S;S startsWith S;S endsWith S;any(A,# > N);all(A,# != N)", ";")},
	'A': {strings.Fields("items 1..3"), strings.Split("[N,N];A[1:];map(A,# * N);filter(A,# < N);concat(A,A);reverse(A);take(A,2);sortBy(A,-#)", ";")},
}

func TestClosuresAgreeWithTheVM(t *testing.T) {
	random, c, succeeded := rand.New(rand.NewPCG(1, 2)), newTestCompiler(), 0
	for range 3000 {
		text := anything.expand(random, 'X', 3)
		r, tree, err := c.start(text, "")
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		root := r.resolve(tree)
		if r.err != nil {
			continue
		}
		onVM, err := compileProgram(root, func(*term) bool { return true })
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		row := c.rowOf(sample)
		fast, fastErr := root.eval(row)
		slow, slowErr := onVM(row)
		if fmt.Sprint(fastErr) != fmt.Sprint(slowErr) || fastErr == nil && (fast.Kind() != slow.Kind() || fast.String() != slow.String()) {
			t.Fatalf("%s: closures give %v, %v; the VM %v, %v", text, fast, fastErr, slow, slowErr)
		}
		if fastErr == nil {
			succeeded++
		}
	}
	if succeeded < 500 {
		t.Errorf("only %d expressions had a value", succeeded)
	}
}

func TestWellTypedExpressionsMeanWhatTheyDoInExpr(t *testing.T) {
	env := map[string]any{
		"n": 7, "f": 2.5, "yes": true, "type": "x", "digits": "3", "t": "2026-04-03T10:00:00Z", "items": []any{3, 1.5, 2}, "o": map[string]any{"z": 1},
	}
	random, c := rand.New(rand.NewPCG(3, 4)), newTestCompiler()
	for i := range 3000 {
		text := wellTyped.expand(random, rune("NSPA"[i%4]), 3)
		theirs, err := expr.Eval(strings.ReplaceAll(text, "type", "$env.type"), env)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		encoded, _ := json.Marshal(theirs)
		want, _ := event.Parse(encoded)
		if got, err := c.mustCompile(t, text).Eval(c.rowOf(sample)); err != nil || !event.Equal(got, want) {
			t.Fatalf("%s = %v, %v; expr gives %v", text, got, err, want)
		}
	}
}

// Aggregates and stored state are told apart by their normal form, so it must lose nothing.
func TestNormalFormKeepsTheMeaning(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 3000 {
		text := anything.expand(random, 'X', 3)
		tree, err := parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if again, err := parse(normalForm(tree)); err != nil || ast.Dump(again) != ast.Dump(tree) {
			t.Fatalf("%s became %s (%v)", text, normalForm(tree), err)
		}
	}
}

func FuzzCompileAndEval(f *testing.F) {
	for _, text := range []string{commonExpression, "count()", `map(people, let p = #; sortBy(items, # * p.age))`, `t.In("UTC").Hour()`, "if yes { 1 } else { 2 }"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c := newTestCompiler()
		c.Aggregation([]string{text}, []string{""}, nil)
		c.Pairing(text, "", "o")
		compiled, err := c.Compile(text, "")
		if err != nil {
			return
		}
		if again, err := parse(compiled.String()); err == nil && normalForm(again) != compiled.String() {
			t.Errorf("the normal form of %s changes from %s to %s", text, compiled, normalForm(again))
		}
		if v, err := compiled.Eval(c.rowOf(sample)); err == nil && !json.Valid([]byte(v.String())) {
			t.Errorf("%s gave %s", text, v)
		}
	})
}
