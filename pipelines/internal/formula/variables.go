package formula

import (
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/weir/weir/engine/event"
)

// variables are the $ names that every expression has.
var variables = map[string]evaluator{
	"$event": (*event.Row).Value,
	"$body":  func(row *event.Row) (event.Value, error) { return event.String(string(row.Body())), nil },
	"$time":  func(row *event.Row) (event.Value, error) { return event.Instant(row.Time), nil },
	"$key":   func(row *event.Row) (event.Value, error) { return textOrNil(row.Key), nil },

	"$topic":     published(func(e *event.Event) event.Value { return event.String(e.Topic) }),
	"$partition": published(func(e *event.Event) event.Value { return event.Int(int64(e.Partition)) }),
	"$offset":    published(func(e *event.Event) event.Value { return event.Int(e.Offset) }),
	"$arrived":   published(func(e *event.Event) event.Value { return event.Instant(e.Arrived) }),
	"$headers":   published(allHeaders),
}

// variableHomes says where the $ names that only some parts have belong.
var variableHomes = map[string]string{"$prev": "a scan step", "$state": "a scan step", "$n": "a generate source"}

func (r *resolver) variable(node ast.Node, name string) *term {
	r.reads = append(r.reads, name)
	r.readsAll = r.readsAll || name == "$event" || name == "$body"
	if i := slices.Index(r.vars, name); i >= 0 {
		return leaf(r.compiler.Locales.orOfRow(readVar(&i)))
	}
	switch read := variables[name]; {
	case read == nil && variableHomes[name] != "":
		return r.fail(node, "%q exists only in %s", name, variableHomes[name])
	case read == nil:
		known := slices.AppendSeq(slices.Clone(r.vars), maps.Keys(variables))
		return r.fail(node, "unknown variable %q%s", name, suggestion(name, slices.Values(known)))
	case r.aggregation != nil && name != "$time" && name != "$key":
		return r.fail(node, "%q belongs to a single event, so it must stand inside an aggregate, as in last(%[1]s)", node)
	default:
		return leaf(r.compiler.Locales.orOfRow(read))
	}
}

// readVar takes a pointer because aggregates get their index only when all are known.
func readVar(index *int) evaluator {
	return func(row *event.Row) (event.Value, error) {
		if *index >= len(row.Vars) {
			return null, nil
		}
		return row.Vars[*index], nil
	}
}

// published reads from the event as it was published, and gives nil for a row that has none.
func published(read func(*event.Event) event.Value) evaluator {
	return func(row *event.Row) (event.Value, error) {
		if row.Event == nil {
			return null, nil
		}
		return read(row.Event), nil
	}
}

func allHeaders(e *event.Event) event.Value {
	members := make([]event.Member, len(e.Headers))
	for i, header := range e.Headers {
		members[i] = event.Member{Name: header.Name, Value: textOrNil(header.Value)}
	}
	return event.Object(distinctMembers(members)...)
}

func readHeader(name string) evaluator {
	return published(func(e *event.Event) event.Value {
		for _, header := range slices.Backward(e.Headers) {
			if header.Name == name {
				return textOrNil(header.Value)
			}
		}
		return null
	})
}

func textOrNil(b []byte) event.Value {
	if b == nil {
		return null
	}
	return event.String(string(b))
}
