package mqtt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/mqttclient"
)

// wholeBody is the expression $event.
type wholeBody struct{ flow.Expr }

func (wholeBody) Eval(row *event.Row) (event.Value, error) { return row.Value() }
func (wholeBody) String() string                           { return "$event" }

func TestAValueFillsOnlyItsOwnLevels(t *testing.T) {
	topic, row := template{texts: []string{"", "/end"}, exprs: []flow.Expr{wholeBody{}}}, event.NewLayout().NewRow()
	for body, want := range map[string]string{
		`"é a"`:      "é a/end <nil>",
		`1.0`:        "1/end <nil>",
		`["a",true]`: "a/true/end <nil>",
		`["a","/"]`:  "may not hold",
		`"+"`:        "may not hold",
		`"$SYS"`:     "starts with $",
		`"\uffff"`:   "not text",
		`{}`:         "gives an object",

		`"` + strings.Repeat("x", 1<<16) + `"`:                  "over 65,535 bytes",
		`[` + strings.Repeat("1,", mqttclient.MaxLevels) + `1]`: "over 200 levels",
	} {
		row.Load(&event.Event{Body: []byte(body)})
		name, err := topic.fill(row)
		if got := fmt.Sprint(name, " ", err); !strings.Contains(got, want) {
			t.Errorf("%.20s gives %s, not %s", body, got, want)
		}
	}
}

// lenient is a checker for which every expression is $event.
type lenient struct {
	flow.Checker
	wrong bool
}

func (c *lenient) Errorf(string, string, ...any)        { c.wrong = true }
func (*lenient) Expr(flow.Formula, ...string) flow.Expr { return wholeBody{} }

func FuzzATemplateGivesATopicName(f *testing.F) {
	f.Add("fleet/{id}/{kind}x", `["a",1]`)
	row := event.NewLayout().NewRow()
	f.Fuzz(func(t *testing.T, text, body string) {
		var c lenient
		topic := parseTemplate(flow.Formula{Text: text}, &c)
		if c.wrong || text == "" {
			return
		}
		row.Load(&event.Event{Body: []byte(body)})
		if name, err := topic.fill(row); err == nil && (mqttclient.CheckFilter(name) != nil || strings.ContainsAny(name, "+#")) {
			t.Errorf("%q gives %q", text, name)
		}
	})
}
