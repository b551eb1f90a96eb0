package pipelines

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/pipelines/internal/formula"
	"github.com/weir/weir/pipelines/internal/settings"
)

// catalog is the parts that a file may name, sorted by what they are.
type catalog struct {
	file       *settings.Shape
	steps      kinds[flow.Builder, flow.Stage]
	sources    kinds[flow.Checker, flow.Source]
	sinks      kinds[flow.Checker, flow.Sink]
	functions  []flow.Function
	aggregates []flow.Aggregate
	faults     []error // mistakes in the parts' declarations, which are the program's and not the file's
}

// declared is what [flow.NewStep], [flow.NewSource] and [flow.NewSink] give.
type declared[Context, Product any] interface {
	flow.Part
	Settings() reflect.Type
	Build(settings reflect.Value, c Context) Product
}

// kind is a step, source or sink that a file can name, with the shape of its settings.
type kind[Context, Product any] struct {
	flow.Spec
	declared[Context, Product]
	shape *settings.Shape
}

type kinds[Context, Product any] map[string]kind[Context, Product]

func newCatalog(parts []flow.Part) *catalog {
	c := &catalog{
		steps:     kinds[flow.Builder, flow.Stage]{},
		sources:   kinds[flow.Checker, flow.Source]{},
		sinks:     kinds[flow.Checker, flow.Sink]{},
		functions: formula.Functions(),
	}
	var err error
	if c.file, err = settings.ShapeOf(reflect.TypeFor[fileSettings]()); err != nil {
		panic(err)
	}
	for _, part := range parts {
		if err := c.add(part); err != nil {
			c.faults = append(c.faults, err)
		}
	}
	return c
}

func (c *catalog) add(part flow.Part) error {
	switch part := part.(type) {
	case declared[flow.Builder, flow.Stage]:
		return c.steps.add("step", part)
	case declared[flow.Checker, flow.Source]:
		return c.sources.add("source", part)
	case declared[flow.Checker, flow.Sink]:
		return c.sinks.add("sink", part)
	case flow.Function:
		return addFunction(&c.functions, "function", part)
	case flow.Aggregate:
		return addFunction(&c.aggregates, "aggregate", part)
	}
	return fmt.Errorf("a part of type %T is not a step, source, sink, function or aggregate", part)
}

func addFunction[F flow.Part](functions *[]F, role string, f F) error {
	name := f.Describe().Name
	if slices.ContainsFunc(*functions, func(other F) bool { return other.Describe().Name == name }) {
		return fmt.Errorf("two %ss are named %q", role, name)
	}
	*functions = append(*functions, f)
	return nil
}

func (k kinds[Context, Product]) add(role string, part declared[Context, Product]) error {
	spec := part.Describe()
	if _, taken := k[spec.Name]; taken {
		return fmt.Errorf("two %ss are named %q", role, spec.Name)
	}
	shape, err := settings.ShapeOf(part.Settings())
	if err != nil {
		return fmt.Errorf("the settings of the %s %q are declared wrongly: %w", role, spec.Name, err)
	}
	k[spec.Name] = kind[Context, Product]{spec, part, shape}
	return nil
}

func (k kinds[Context, Product]) names() []string { return slices.Sorted(maps.Keys(k)) }

// keyLocations says where in a file each key is allowed, for the message about a misplaced key.
func (c *catalog) keyLocations() map[string][]string {
	h := keyLocations{}
	h.add(settings.AtTheTop, c.file.Keys()...)
	for _, section := range c.file.Keys() {
		shape, _ := c.file.Field(section)
		h.add(fmt.Sprintf("in %q", section), shape.Keys()...)
	}
	c.steps.addLocations(h, `in a pipeline's "steps"`)
	c.sources.addLocations(h, `in "sources"`)
	c.sinks.addLocations(h, `in "sinks"`)
	return h
}

type keyLocations map[string][]string

func (h keyLocations) add(location string, keys ...string) {
	for _, key := range keys {
		if !slices.Contains(h[key], location) {
			h[key] = append(h[key], location)
		}
	}
}

func (k kinds[Context, Product]) addLocations(h keyLocations, location string) {
	for _, name := range k.names() {
		h.add(location, name)
		h.add(fmt.Sprintf("under %q", name), k[name].shape.Keys()...)
	}
}
