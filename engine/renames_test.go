package engine_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines"
	"github.com/weir/weir/sinks"
)

func TestANewPartIsRefusedOnlyWhereItWouldRepeatAnother(t *testing.T) {
	const old = `
topics: {in: {}, other: {}}
pipelines:
  job: {from: in, to: [out, copy]}
sinks:
  hook: {from: out, stdout: {}}
`
	compile := func(file string) *plan.Plan {
		p, findings := pipelines.Load("weir.yaml", []byte(file), pipelines.Options{Parts: sinks.All()})
		if p == nil {
			t.Fatal(findings)
		}
		return p
	}
	const job = "job: {from: in, to: [out, copy]}"
	for name, c := range map[string]struct {
		edits   []string
		refusal string
	}{
		"renamed with its input":      {[]string{job, "task: {from: other, to: out}"}, "id: job"},
		"renamed with its output":     {[]string{job, "task: {from: in, to: next}", "from: out", "from: next"}, "id: job"},
		"all renamed":                 {[]string{job, "task: {from: in, to: next}", "hook: {from: out", "call: {from: next"}, "id: hook"},
		"renamed to start at the end": {[]string{"job: {", "task: {start: latest, "}, "pass over"},
		"an output split off":         {[]string{job, "job: {from: in, to: out}\n  task: {from: in, to: copy}"}, "takes over a topic"},
		"split off at the end":        {[]string{job, "job: {from: in, to: out}\n  task: {from: in, to: copy, start: latest}"}, ""},
		"a pipeline put in between":   {[]string{job, "job: {from: in, to: mid}\n  task: {from: mid, to: out}"}, ""},
		"beside the old":              {[]string{job, job + "\n  task: {from: in, to: out}"}, ""},
		"replaced by unrelated work":  {[]string{job, "task: {from: in, to: next}", "other: {}", "out: {}"}, ""},
		"another kind of sink":        {[]string{"hook: {from: out, stdout: {}}", "book: {from: out, file: out.jsonl}"}, ""},
		"renamed with an id":          {[]string{"job: {", "task: {id: job, "}, ""},
		"the old one removed":         {[]string{"job:", "task:", "sinks:", "removed: [job]\nsinks:"}, ""},
	} {
		err := engine.CheckRenames(compile(strings.NewReplacer(c.edits...).Replace(old)), compile(old).Parts())
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}
