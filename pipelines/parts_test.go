package pipelines_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func withSteps(steps string) string {
	return "topics: {in: }\npipelines:\n  job:\n    from: in\n    to: out\n    forget: 1d\n    steps:\n" + indent(steps, 6)
}

func indent(text string, spaces int) string {
	margin := strings.Repeat(" ", spaces)
	return margin + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n"+margin) + "\n"
}

// probe declares a step that shows its settings and its builder to inspect.
func probe[S any](inspect func(S, flow.Builder)) flow.Part {
	return flow.NewStep(flow.Spec{Name: "probe"}, func(s S, b flow.Builder) flow.Stage {
		inspect(s, b)
		return flow.Stage{Open: func(flow.Env) flow.Operator { return flow.OperatorFunc(func(*event.Row) error { return nil }) }}
	})
}

func TestEveryTypeOfSettingIsDecoded(t *testing.T) {
	type target struct {
		Host string `key:"host" shape:"scalar"`
		Port int    `key:"port" default:"80"`
	}
	type settings struct {
		Text    []string          `key:"text"`
		Flag    bool              `key:"flag" default:"true"`
		Count   int64             `key:"count"`
		Ratio   float64           `key:"ratio" min:"0" max:"1"`
		Waits   []time.Duration   `key:"waits" enum:"forever"`
		Size    flow.Size         `key:"size"`
		Path    flow.Path         `key:"path"`
		Absent  *int              `key:"absent"`
		Labels  map[string]string `key:"labels"`
		Targets []target          `key:"targets"`
	}
	var got settings
	load(t, withSteps(`
- probe:
    text: [1.0, "${YAML}", "${EMPTY:-default}", "${EMPTY}", "$${kept}", "${UNSET:-}"]
    count: "${LIMIT}"
    ratio: .5
    waits: [1w2d, 1.5h, 0, forever]
    size: 2 kb
    path: data/../a.csv
    labels: {a: b}
    targets: [one, {host: two, port: 1_000}]
`), probe(func(s settings, b flow.Builder) {
		got = s
		expect(t, "forget", b.Forget(), day)
	}))
	path, _ := filepath.Abs("a.csv")
	expect(t, "settings", got, settings{
		Text: []string{"1.0", "a: [b] #c", "default", "", "${kept}", ""}, Flag: true, Count: 30, Ratio: 0.5,
		Waits: []time.Duration{9 * day, 90 * time.Minute, 0, 1<<63 - 1}, Size: 2048, Path: flow.Path(path),
		Labels: map[string]string{"a": "b"}, Targets: []target{{"one", 80}, {"two", 1000}},
	})
}

func TestAScalarsTextIsItsExpression(t *testing.T) {
	var got []string
	load(t, withSteps("- probe:\n    z: 1.0\n    y: true\n    x: null\n    w: 0x10\n    v: a\tand\tb\n    u: >-\n      a +\n      b\n    t: '\"text\"'\n    s: a +\n      b\n"),
		probe(func(formulas flow.Formulas, _ flow.Builder) {
			for _, f := range formulas {
				got = append(got, f.Name+"="+f.Text)
			}
		}))
	expect(t, "formulas", got, []string{"z=1.0", "y=true", "x=nil", "w=0x10", "v=a\tand\tb", "u=a + b", `t="text"`, "s=a + b"})
}

func TestAPartsFindingsLandOnTheirKeysAndShowNoSecret(t *testing.T) {
	type settings struct {
		Targets []map[string]string `key:"targets"`
	}
	got := findings(withSteps("- probe:\n    targets:\n      - {url: a}\n      - {url: 'x/${SECRET}'}"), probe(func(s settings, b flow.Builder) {
		url := s.Targets[1]["url"]
		b.Errorf("targets.1.url", "%q, %s and %q", url, url, url[3:9])
		b.Warnf("targets.0.absent", "doubtful")
	}))
	expect(t, "findings", got, "weir.yaml:10:15: warning: doubtful\n"+`weir.yaml:11:16: "x/${SECRET}", x/${SECRET} and "${SECRET}"`+"\n")
}

func TestAFaultyPartGivesAFinding(t *testing.T) {
	type unusable struct {
		C chan int `key:"c"`
	}
	nothing := flow.NewSource(flow.Spec{Name: "nothing"}, func(struct{}, flow.Checker) flow.Source { return nil })
	for want, got := range map[string]string{
		`8:9: "probe" panicked`:         findings(withSteps("- probe:"), probe(func(struct{}, flow.Builder) { panic("oops") })),
		"cannot have the type chan int": findings("", probe(func(unusable, flow.Builder) {})),
		`two sources are named`:         findings("", nothing, nothing),
		`"nothing" made nothing`:        findings("sources: {s: {nothing: {}, to: in}}", nothing),
		"is not a step":                 findings("", flow.Spec{}),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}
