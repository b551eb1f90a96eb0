package pipelines_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/operators"
	"github.com/weir/weir/pipelines"
	"github.com/weir/weir/sinks"
	"github.com/weir/weir/sources"
)

var update = flag.Bool("update", false, "rewrite the reference pages, the schema and the expected findings")

const secret = "hunter2 'horse"

func builtIn() []flow.Part {
	return slices.Concat(operators.All(), sources.All(), sinks.All())
}

func options(extra ...flow.Part) pipelines.Options {
	variables := map[string]string{"SECRET": secret, "LIMIT": "30", "EMPTY": "", "YAML": "a: [b] #c"}
	return pipelines.Options{
		Parts: append(builtIn(), extra...),
		Env:   func(name string) (string, bool) { value, set := variables[name]; return value, set },
	}
}

func findings(text string, extra ...flow.Part) string {
	_, found := pipelines.Load("weir.yaml", []byte(text), options(extra...))
	var lines strings.Builder
	for _, finding := range found {
		fmt.Fprintln(&lines, finding)
	}
	return lines.String()
}

func load(t *testing.T, text string, extra ...flow.Part) *plan.Plan {
	t.Helper()
	p, found := pipelines.Load("weir.yaml", []byte(text), options(extra...))
	if p == nil || len(found) > 0 {
		t.Fatalf("findings: %v", found)
	}
	return p
}

// fixtures reads archives in which each wrong file is followed by its findings.
func fixtures(t testing.TB) map[string]*txtar.Archive {
	paths, _ := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no fixtures")
	}
	archives := map[string]*txtar.Archive{}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		archives[path] = archive
	}
	return archives
}

func TestEachMistakeIsNamedWithItsPlaceAndFix(t *testing.T) {
	for path, archive := range fixtures(t) {
		for pair := range slices.Chunk(archive.Files, 2) {
			t.Run(pair[0].Name, func(t *testing.T) {
				text := string(pair[0].Data)
				got := findings(text)
				if *update {
					pair[1].Data = []byte(got)
				}
				if got == "" || got != string(pair[1].Data) {
					t.Errorf("got:\n%swant (go test ./pipelines -update rewrites it):\n%s", got, pair[1].Data)
				}
				if strings.Contains(got, "hunter2") || strings.Contains(got, "horse") {
					t.Errorf("a secret is shown:\n%s", got)
				}
				if saved := findings("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")); saved != got {
					t.Errorf("with a byte-order mark and CRLF:\n%s", saved)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func repeat(count int, line func(i int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i))
	}
	return text.String()
}

func TestFilesPastALimitAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ want, text string }{
		{"larger than the limit", strings.Repeat("# padding\n", 300_000)},
		{"nested deeper", "x-a: " + strings.Repeat("[", 100_000)},
		{"nested deeper", strings.Repeat("- ", 100_000)},
		{"nested deeper", repeat(200, func(i int) string { return strings.Repeat(" ", i) + "a:\n" })},
		{"nested deeper", "x-0: &a0 []\n" + repeat(200, func(i int) string { return fmt.Sprintf("x-%d: &a%[1]d [*a%d]\n", i+1, i) })},
		{"aliases add more", "x-0: &a0 laugh\n" + repeat(60, func(i int) string { return fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i) })},
		{"limit of 5000 keys", repeat(6000, func(i int) string { return fmt.Sprintf("x-%d: 1\n", i) })},
		{"with no value", strings.Repeat("- a:\n", 6000)},
		{"with no value", strings.Repeat("-\n", 6000)},
		{"with no value", "{" + strings.Repeat("a, b: , ", 3000) + "}"},
		{"not UTF-8", "# caf\xe9\n"},
		{"the rest are left out", repeat(1000, func(i int) string { return fmt.Sprintf("wrong%d: 1\n", i) })},
	} {
		if got := findings(c.text); !strings.Contains(got, c.want) || strings.Count(got, "\n") > 201 {
			t.Errorf("want %q, got:\n%.500s", c.want, got)
		}
	}
}

func TestALongTestIsWithinTheLimits(t *testing.T) {
	p := load(t, "topics: {in: }\ntests:\n  long:\n    expect:\n      in:\n"+strings.Repeat("      - a: {b: [1, 2], c: {}}\n        d:\n        - e\n", 5100))
	expect(t, "events", len(p.Tests[0].Steps[0].Expect[0].Events), 5100)
}

func FuzzLoad(f *testing.F) {
	f.Add(everySection)
	for _, archive := range fixtures(f) {
		for pair := range slices.Chunk(archive.Files, 2) {
			f.Add(string(pair[0].Data))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, found := pipelines.Load("weir.yaml", []byte(text), options())
		if wrong := slices.ContainsFunc(found, func(f pipelines.Finding) bool { return !f.Warning }); wrong != (p == nil) {
			t.Fatalf("plan %v with findings %v", p, found)
		}
		for _, finding := range found {
			if finding.Line < 1 || finding.Column < 1 || strings.Contains(finding.Message, "\n") || strings.Contains(finding.Message, "panicked") {
				t.Fatalf("finding %q", finding)
			}
		}
		if p != nil {
			if _, err := pipelines.Restore(p.Definition, options()); err != nil {
				t.Fatal(err)
			}
		}
	})
}
