package rest_test

import (
	"maps"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/rest"
	"github.com/weir/weir/internal/service/api"
)

type parameter struct {
	Ref      string `yaml:"$ref"`
	Name, In string
}

type operation struct {
	Right      access.Right `yaml:"x-right"`
	Parameters []parameter
}

type openAPI struct {
	Paths map[string]struct {
		Parameters             []parameter
		Get, Post, Put, Delete *operation
	}
	Components struct {
		Parameters map[string]parameter
		Schemas    map[string]struct{ Properties map[string]any }
	}
}

func TestTheOpenAPIDocumentMatchesTheDoor(t *testing.T) {
	text := serve(t, file).ask("GET ~openapi.yaml", "").body
	var document openAPI
	must(t, yaml.Unmarshal([]byte(text), &document))

	describe := func(method, path string, right access.Right, parameters []string) string {
		return method + " " + path + " " + string(right) + " " + strings.Join(slices.Sorted(slices.Values(parameters)), ",")
	}
	var documented, served []string
	for at, item := range document.Paths {
		for method, op := range map[string]*operation{"GET": item.Get, "POST": item.Post, "PUT": item.Put, "DELETE": item.Delete} {
			if op == nil {
				continue
			}
			var names []string
			for _, p := range slices.Concat(item.Parameters, op.Parameters) {
				if p = document.Components.Parameters[path.Base(p.Ref)]; p.In != "header" && p.Name != "namespace" {
					names = append(names, p.Name)
				}
			}
			documented = append(documented, describe(method, at, op.Right, names))
		}
	}
	for _, route := range rest.Routes() {
		names := route.Query
		for _, match := range regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(route.Path, -1) {
			names = append(names, match[1])
		}
		served = append(served, describe(route.Method, route.Path, route.Right, names))
	}
	sameSet(t, "routes", documented, served)

	for _, value := range []any{
		api.Error{}, api.Receipt{}, api.Topic{}, api.Partition{}, api.NewTopic{}, api.Group{}, api.Member{}, api.GroupPartition{},
		api.Join{}, api.Assignment{}, api.Checkpoint{}, api.Reset{}, api.Queue{}, api.Lock{}, api.Settle{}, api.Settled{},
		api.Flush{}, api.Replay{}, access.Usage{}, access.Meter{}, access.Load{},
		api.Link{}, api.Pipeline{}, api.Revision{}, api.Checked{}, api.Finding{}, api.Effort{}, api.Found{}, api.Glimpse{},
		api.Clip{}, api.Chart{}, api.Line{}, api.Point{}, api.Rate{},
	} {
		var members []string
		kind := reflect.TypeOf(value)
		for field := range kind.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
				members = append(members, name)
			}
		}
		sameSet(t, kind.Name(), slices.Collect(maps.Keys(document.Components.Schemas[kind.Name()].Properties)), members)
	}
	for _, match := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(text, -1) {
		if _, ok := document.Components.Schemas[match[1]]; !ok {
			t.Errorf("there is no %s", match[0])
		}
	}
}

func sameSet(t *testing.T, what string, documented, real []string) {
	t.Helper()
	for _, item := range slices.Concat(documented, real) {
		if a, b := slices.Contains(documented, item), slices.Contains(real, item); a != b {
			t.Errorf("%s: %s: documented is %t, real is %t", what, item, a, b)
		}
	}
}

func TestTheManualAndTheAlertsNameTheRealMetrics(t *testing.T) {
	h := serve(t, strings.Replace(file, "steps: [", "steps: [{window: {tumbling: 1h}}, ", 1))
	h.ask("POST ~topics/in/events", "{}\n{}")
	h.ask("POST ~flush", "")
	h.ask("POST ~topics/in/groups/g/members", "")
	scraped := h.ask("GET /metrics", "").is(200, `weir_topic_events_total{namespace="default",topic="in"} 2\n`).body
	real := []string{"weir_part_trouble", "weir_topic_held_events"} // which a healthy hub does not have
	for _, match := range regexp.MustCompile(`# TYPE (weir_\w+)`).FindAllStringSubmatch(scraped, -1) {
		real = append(real, match[1])
	}
	named := func(page string) []string {
		text, err := os.ReadFile("../../../docs/guides/" + page)
		must(t, err)
		return regexp.MustCompile(`weir_\w+`).FindAllString(strings.ReplaceAll(string(text), "_bucket", ""), -1)
	}
	sameSet(t, "monitoring.md", named("monitoring.md"), real)
	sameSet(t, "alerts.yaml", append(named("alerts.yaml"), real...), real)
}
