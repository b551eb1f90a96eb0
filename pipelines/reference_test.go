package pipelines_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/pipelines"
	"github.com/weir/weir/pipelines/internal/formula"
)

func TestReferenceAndSchemaAreCurrent(t *testing.T) {
	files := map[string][]byte{"../docs/weir.schema.json": pipelines.Schema(builtIn())}
	for name, page := range pipelines.Reference(builtIn()) {
		files["../docs/reference/"+name] = []byte(page)
	}
	for path, want := range files {
		if *update {
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run go test ./pipelines -update", path)
		}
	}
}

func validator(t *testing.T) func(text string) error {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(pipelines.Schema(builtIn())))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("weir.schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("weir.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var file any
		if err := yaml.UnmarshalWithOptions([]byte(text), &file, yaml.AllowDuplicateMapKey()); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(file)
	}
}

func TestSchemaAgreesWithTheCheck(t *testing.T) {
	validate := validator(t)
	for _, good := range []string{everySection, `topics: {a: {partitions: "${LIMIT}", lateness: 0, max_size: 100}}`, withSteps("- group: []\n- aggregate: {n: count()}")} {
		load(t, good)
		if err := validate(good); err != nil {
			t.Errorf("%s\n%v", good, err)
		}
	}
	for _, bad := range []string{
		"topic: {}",
		"topics: {a: {partitons: 2}}",
		"topics: {a: {partitions: 0}}",
		"topics: {a: {lateness: 5 minutes}}",
		"topics: {a: {lateness: 5}}",
		"topics: {a: {hash: md5}}",
		"topics: {a: {max_size: large}}",
		"sources: {s: {to: a}}",
		"sources: {s: {file: a.csv}}",
		"sources: {s: {file: a.csv, stdin: {}, to: a}}",
		"access: {a: {key: k, rights: [write]}}",
		withSteps("- fitler: a"),
		withSteps("- {filter: a, drop: b}"),
		withSteps("- dedupe: {by: id}"),
	} {
		if validate(bad) == nil || findings(bad) == "" {
			t.Errorf("the schema or the check accepts:\n%s", bad)
		}
	}
}

var sideTopic = regexp.MustCompile(`\btopic: ([\w.-]+)`)

type connector[Product any] interface {
	Build(reflect.Value, flow.Checker) Product
}

// exampleFile puts a part's example into the smallest file that can hold it.
func exampleFile(part flow.Part) string {
	example := part.Describe().Example
	switch part.(type) {
	case flow.Function:
		return withSteps("- set:\n    result: |\n" + indent(example, 6))
	case flow.Aggregate:
		return withSteps("- aggregate:\n    result: |\n" + indent(example, 6))
	case connector[flow.Source]:
		return "sources:\n  example:\n    to: out\n" + indent(example, 4)
	case connector[flow.Sink]:
		return "topics: {in: }\nsinks:\n  example:\n    from: in\n" + indent(example, 4)
	}
	file := withSteps(example)
	if side := sideTopic.FindStringSubmatch(example); side != nil {
		file += "sources: {side: {stdin: {}, to: " + side[1] + "}}\n"
	}
	return file
}

func TestEveryPartHasADocAndAnExampleThatPasses(t *testing.T) {
	validate, parts := validator(t), builtIn()
	for _, function := range formula.Functions() {
		parts = append(parts, function)
	}
	o := options()
	o.Env = func(string) (string, bool) { return "value", true }
	for _, part := range parts {
		spec, file := part.Describe(), exampleFile(part)
		if slices.Contains([]string{spec.Doc, spec.Example}, "") {
			t.Errorf("%s lacks a doc or an example", spec.Name)
		}
		if _, found := pipelines.Load("weir.yaml", []byte(file), o); len(found) > 0 {
			t.Errorf("%s: %v in\n%s", spec.Name, found, file)
		} else if err := validate(file); err != nil {
			t.Errorf("%s: %v", spec.Name, err)
		}
	}
}
