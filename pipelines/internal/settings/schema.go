package settings

import (
	"strconv"
	"strings"

	"github.com/weir/weir/internal/chrono"
)

// Schema is a JSON Schema, of draft 7, which is the one that editors know best.
type Schema map[string]any

// Ref points to an entry of the root's definitions.
func Ref(name string) Schema { return Schema{"$ref": "#/definitions/" + name} }

// AnyOf accepts what one of the choices does.
func AnyOf(choices ...Schema) Schema {
	if len(choices) == 1 {
		return choices[0]
	}
	return Schema{"anyOf": choices}
}

// Described adds a description. Beside a $ref it would be ignored.
func (s Schema) Described(doc string) Schema {
	if doc == "" {
		return s
	}
	if s["$ref"] != nil {
		s = Schema{"allOf": []Schema{s}}
	}
	s["description"] = doc
	return s
}

// Definitions gives those that the schemas of shapes refer to.
func Definitions() map[string]Schema {
	return map[string]Schema{
		"variable":   {"type": "string", "pattern": `\$\{`},
		"text":       {"type": []string{"string", "number", "boolean"}},
		"expression": {"type": []string{"string", "number", "boolean", "null"}},
		"duration":   AnyOf(Schema{"type": "string", "pattern": chrono.DurationPattern}, Schema{"enum": []any{0, "0"}}, Ref("variable")),
		"size":       AnyOf(Schema{"type": "string", "pattern": `^\d*\.?\d+ ?([KMGTkmgt]i?[Bb]|[Bb])?$`}, Schema{"type": "integer", "minimum": 0}, Ref("variable")),
	}
}

// Schema describes the values of the shape. kinds gives, by its ref tag, the
// keys that a [Choice] is made among.
func (s *Shape) Schema(kinds map[string]map[string]Schema) Schema {
	switch s.class {
	case text, word, path:
		if len(s.enum) > 0 {
			return AnyOf(Schema{"enum": s.enum}, Ref("variable"))
		}
		return Ref("text")
	case boolean:
		return AnyOf(Schema{"type": "boolean"}, Ref("variable"))
	case integer, number:
		return AnyOf(s.numberSchema(), Ref("variable"))
	case duration:
		if len(s.enum) > 0 {
			return AnyOf(Ref("duration"), Schema{"enum": s.enum})
		}
		return Ref("duration")
	case size:
		return Ref("size")
	case formula:
		return Ref("expression")
	case formulas:
		return Schema{"type": "object", "additionalProperties": Ref("expression")}
	case raw:
		return Ref(strings.ReplaceAll(s.ref, " ", "-"))
	case list:
		return AnyOf(Schema{"type": []string{"array", "null"}, "items": s.elem.Schema(kinds)}, s.elem.Schema(kinds))
	case table, named:
		return Schema{"type": []string{"object", "null"}, "additionalProperties": s.elem.Schema(kinds)}
	}
	var forms []Schema
	for _, f := range s.fields {
		if len(f.takes) > 0 {
			forms = append(forms, f.Schema(kinds))
		}
	}
	if s.mayBeEmpty() {
		forms = append(forms, s.objectSchema(kinds))
	}
	return AnyOf(forms...)
}

func (s *Shape) numberSchema() Schema {
	schema := Schema{"type": "number"}
	if s.class == integer {
		schema["type"] = "integer"
	}
	for keyword, bound := range map[string]string{"minimum": s.min, "maximum": s.max} {
		if value, err := strconv.ParseFloat(bound, 64); err == nil {
			schema[keyword] = value
		}
	}
	return schema
}

func (s *Shape) objectSchema(kinds map[string]map[string]Schema) Schema {
	properties := map[string]Schema{}
	schema := Schema{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	var required []string
	for _, f := range s.fields {
		if f.key == "" {
			continue
		}
		doc := f.doc
		if f.initial != "" {
			doc = sentence(doc) + " The default is " + f.initial + "."
		}
		properties[f.key] = f.Schema(kinds).Described(doc)
		if f.required {
			required = append(required, f.key)
		}
	}
	if len(required) > 0 {
		schema["type"], schema["required"] = "object", required
	}
	if s.choice != nil {
		var choices []Schema
		for _, key := range sortedKeys(kinds[s.choice.ref]) {
			properties[key] = kinds[s.choice.ref][key]
			choices = append(choices, Schema{"required": []string{key}})
		}
		if len(choices) > 0 {
			schema["oneOf"] = choices
		}
	}
	return schema
}
