package pipelines

import (
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/pipelines/internal/settings"
)

// Schema gives a JSON Schema, for editors, of the files that name these parts.
func Schema(parts []flow.Part) []byte {
	c := newCatalog(parts)
	definitions := settings.Definitions()
	definitions["JSON-value"] = settings.Schema{}
	definitions["step"] = settings.Schema{
		"type":                 "object",
		"properties":           c.steps.schemas(),
		"additionalProperties": false,
		"minProperties":        1,
		"maxProperties":        1,
	}
	schema := c.file.Schema(map[string]map[string]settings.Schema{"source": c.sources.schemas(), "sink": c.sinks.schemas()})
	schema["$schema"] = "http://json-schema.org/draft-07/schema#"
	schema["title"] = "Weir file"
	schema["patternProperties"] = settings.Schema{"^" + ownKeyPrefix: settings.Schema{}}
	schema["definitions"] = definitions
	text, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		panic(err) // it holds only maps, slices, text and numbers
	}
	return append(text, '\n')
}

func (k kinds[Context, Product]) schemas() map[string]settings.Schema {
	schemas := map[string]settings.Schema{}
	for name, kind := range k {
		schemas[name] = kind.shape.Schema(nil).Described(kind.Doc)
	}
	return schemas
}
