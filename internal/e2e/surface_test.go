package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/cli"
	"github.com/weir/weir/internal/gateway/rest"
	"github.com/weir/weir/operators"
	"github.com/weir/weir/pipelines"
)

var recordSurface = flag.Bool("surface.record", false, "add what is new to testdata/surface")

// surface has a line for each thing that users may rely on.
type surface []string

func (s *surface) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

func (s surface) without(other surface) surface {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(s))), func(line string) bool { return slices.Contains(other, line) })
}

func (s surface) String() string { return strings.Join(s, "\n") + "\n" }

func TestThePublicSurfaceOnlyGrows(t *testing.T) {
	for name, describe := range map[string]func(*surface, *testing.T){
		"go": (*surface).goAPI, "yaml": (*surface).yaml, "commands": (*surface).commands, "http": (*surface).routes, "metrics": (*surface).metrics,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join("testdata", "surface", name+".txt")
			text, err := os.ReadFile(path)
			must(t, err)
			recorded := surface(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }))
			var present surface
			describe(&present, t)

			if gone := recorded.without(present); len(gone) > 0 {
				t.Errorf("%s promises these, and they are gone or have changed. Bring them back; recording does not remove them:\n%s", path, gone)
			}
			if added := present.without(recorded); len(added) > 0 && *recordSurface {
				must(t, os.WriteFile(path, []byte(append(recorded, added...).without(nil).String()), 0o644))
			} else if len(added) > 0 {
				t.Errorf("these are new. If they are to stay for good, record them with\n\tgo test ./internal/e2e -run PublicSurface -surface.record\n%s", added)
			}
		})
	}
}

// schema is as much of JSON Schema as says what a file may hold.
type schema struct {
	Ref                     string `json:"$ref"`
	Description             string
	Type                    any
	Enum                    []any
	Properties, Definitions map[string]*schema
	PatternProperties       map[string]*schema
	AdditionalProperties    *schema
	Items                   *schema
	AnyOf, OneOf, AllOf     []*schema
}

// UnmarshalJSON takes true and false for schemas that say nothing.
func (s *schema) UnmarshalJSON(text []byte) error {
	type plain schema
	if text[0] != '{' {
		return nil
	}
	return json.Unmarshal(text, (*plain)(s))
}

func (s *surface) yaml(t *testing.T) {
	var file schema
	must(t, json.Unmarshal([]byte(succeed(t, ".", "schema")), &file))
	s.keys("file", &file)
	s.keys("step", file.Definitions["step"])
	for _, function := range pipelines.Functions() {
		s.add("function %s", function.Name)
	}
	for _, part := range operators.All() {
		if aggregate, ok := part.(flow.Aggregate); ok {
			s.add("aggregate %s", aggregate.Name)
		}
	}
}

func (s *surface) keys(path string, at *schema) {
	if at == nil {
		return
	}
	if name := strings.TrimPrefix(at.Ref, "#/definitions/"); name != "" && name != "variable" {
		s.add("%s: %s", path, name)
	}
	if at.Type != nil {
		s.add("%s: %v", path, at.Type)
	}
	if _, initial, has := strings.Cut(at.Description, " The default is "); has {
		s.add("%s defaults to %s", path, strings.TrimRight(strings.Fields(initial)[0], ".,"))
	}
	for _, value := range at.Enum {
		s.add("%s may be %v", path, value)
	}
	for _, members := range []map[string]*schema{at.Properties, at.PatternProperties} {
		for name, member := range members {
			before := len(*s)
			if s.keys(path+"."+name, member); len(*s) == before {
				s.add("%s.%s", path, name)
			}
		}
	}
	s.keys(path+".*", at.AdditionalProperties)
	s.keys(path+"[]", at.Items)
	for _, form := range slices.Concat(at.AnyOf, at.OneOf, at.AllOf) {
		s.keys(path, form)
	}
}

func (s *surface) commands(t *testing.T) {
	root, err := cli.Tree()
	must(t, err)
	s.command(root)
}

func (s *surface) command(c *cobra.Command) {
	name := c.CommandPath()
	s.add("%s", strings.TrimSpace(name+strings.TrimPrefix(c.Use, c.Name())))
	for _, alias := range c.Aliases {
		s.add("%s is also %s", name, alias)
	}
	for _, flags := range []*pflag.FlagSet{c.LocalFlags(), c.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			s.add("%s --%s: %s, %q by default", name, f.Name, f.Value.Type(), f.DefValue)
			if f.Shorthand != "" {
				s.add("%s --%s is also -%s", name, f.Name, f.Shorthand)
			}
		})
	}
	for _, below := range c.Commands() {
		s.command(below)
	}
}

func (s *surface) routes(*testing.T) {
	for _, route := range rest.Routes() {
		if route.Right == "" {
			s.add("%s %s is open to all", route.Method, route.Path)
		} else {
			s.add("%s %s needs %s", route.Method, route.Path, route.Right)
		}
		for _, parameter := range route.Query {
			s.add("%s %s?%s", route.Method, route.Path, parameter)
		}
	}
}

// everyMetric has one of all that is measured. Its sink is in trouble, as its path is a folder.
const everyMetric = `
listen: {http: "127.0.0.1:0"}
sources:
  made: {generate: {count: 1, fields: {n: $n}}, to: in}
pipelines:
  count: {from: in, steps: [{window: {tumbling: 1h}}, {aggregate: {n: count()}}], to: counts}
sinks:
  stuck: {from: in, file: out}
queues:
  work: {from: in}
`

func (s *surface) metrics(t *testing.T) {
	dir := workplace(t, map[string][]byte{"weir.yaml": []byte(everyMetric)})
	process, address := startHub(t, dir)
	defer func() { _, _ = process.Process.Kill(), process.Wait() }()
	var scraped string
	await(t, "the metrics that take a moment to appear", func() bool {
		succeed(t, dir, "consume", "in", "--group", "readers")
		response, err := http.Get("http://" + address + "/metrics")
		must(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(t, err)
		scraped = string(text)
		return !slices.ContainsFunc([]string{"weir_part_trouble", "weir_part_clock", "weir_group_lag", "weir_http_requests"},
			func(name string) bool { return !strings.Contains(scraped, name) })
	})
	label := regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)
	for _, family := range regexp.MustCompile(`# TYPE (weir_\w+) (\w+)\n(.*)`).FindAllStringSubmatch(scraped, -1) {
		var labels []string
		for _, pair := range label.FindAllStringSubmatch(family[3], -1) {
			labels = append(labels, pair[1])
		}
		s.add("%s{%s} %s", family[1], strings.Join(labels, ","), family[2])
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}
