package pipelines_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/pipelines"
)

func definitionOf(t *testing.T, text string, o pipelines.Options) []byte {
	t.Helper()
	p, findings := pipelines.Load("weir.yaml", []byte(text), o)
	if p == nil {
		t.Fatal(text, findings)
	}
	return p.Definition
}

func TestTheExcerptOfEveryExampleIsTheSamePipeline(t *testing.T) {
	files, _ := filepath.Glob("../examples/*/weir.yaml")
	compared := 0
	for _, file := range files {
		text, _ := os.ReadFile(file)
		live, _ := pipelines.Load(file, text, pipelines.Options{Parts: builtIn()})
		if live == nil { // it has a step of its own
			continue
		}
		for _, name := range live.PipelineNames() {
			excerpt, _, _ := pipelines.Excerpt(live.Definition, name)
			revised, findings, err := pipelines.Revise(live.Definition, name, []byte(excerpt), pipelines.Options{Parts: builtIn()})
			if revised == nil || len(findings) > 0 {
				t.Fatalf("%s\n%v %v", excerpt, findings, err)
			}
			again, _, _ := pipelines.Excerpt(revised.Definition, name)
			expect(t, name, again, excerpt)
			expect(t, name, describe(revised), describe(live))
			compared++
		}
	}
	expect(t, "some were compared", compared > 5, true)
}

func TestAnExcerptKeepsAnyText(t *testing.T) {
	var seen string
	o := pipelines.Options{Parts: []flow.Part{probe(func(s struct {
		Text string `key:"text"`
	}, _ flow.Builder) {
		seen = s.Text
	})}}
	pieces := strings.Split(`a|1|null|~|-|:| |#|,|[|]|{|}|'|"|\|!|&|*|?|>|%|@|$${|é|...|`+"\n|\t|`", "|")
	dice := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		text := ""
		for range 1 + dice.IntN(4) {
			text += pieces[dice.IntN(len(pieces))]
		}
		layout := []string{"- probe: {text: %s}", "- probe:\n    text: %s"}[dice.IntN(2)]
		definition := definitionOf(t, withSteps(fmt.Sprintf(layout, strconv.Quote(text))), o)
		live := seen
		excerpt, _, _ := pipelines.Excerpt(definition, "job")
		if p, findings, _ := pipelines.Revise(definition, "job", []byte(excerpt), o); p == nil || seen != live {
			t.Fatalf("%q became %q in\n%s%v", live, seen, excerpt, findings)
		}
	}
}

func TestARevisionReachesNoVariableAndNoFile(t *testing.T) {
	o := pipelines.Options{Parts: builtIn()}
	o.Env = func(string) (string, bool) { return "hunter2", true }
	o.Parts = append(o.Parts, probe(func(struct {
		Model flow.Path `key:"model"`
	}, flow.Builder) {
	}))
	const filter = `filter: token == "${SECRET}"`
	definition := definitionOf(t, withSteps("- "+filter+"\n- probe: {model: a.bin}")+"  next: {from: out, to: end}\n", o)
	excerpt, steps, _ := pipelines.Excerpt(definition, "job")
	expect(t, "the steps", steps, []string{filter, "probe: {model: a.bin}"})

	for _, c := range []struct{ old, new, finding string }{
		{"forget: 1d", "forget: 2d", ""},
		{filter, `map: {a: '"${SECRET}"'}`, "job:5:14: a trial cannot read the environment"},
		{filter, `map: token == "${SECRET}"`, "job:5:10: a trial cannot read the environment"},
		{"SECRET", "HOME:-x", "job:5:13: a trial cannot read the environment"},
		{"a.bin", "b.bin", `job:6:5: a trial cannot add or change the step "probe"`},
		{"forget: 1d", "forget: 1d\nsources: {}", "job:4:1: "},
		{filter, "filtre: a", "job:5:5: "},
		{"to: out", "to: other", `job:0:0: unknown topic "out"`},
		{excerpt, "", "job:1:1: "},
	} {
		p, findings, err := pipelines.Revise(definition, "job", []byte(strings.Replace(excerpt, c.old, c.new, 1)), o)
		said := fmt.Sprint(findings)
		if err != nil || (p != nil) != (c.finding == "") || !strings.Contains(said, c.finding) || strings.Contains(said, "hunter2") {
			t.Errorf("%s: %s %v", c.new, said, err)
		}
		if p != nil && !strings.Contains(string(p.Definition), `token == \"hunter2\"`) {
			t.Errorf("the unchanged filter has lost its value: %s", p.Definition)
		}
	}
}
