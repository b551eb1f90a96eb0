package jsonlimit

import (
	"strings"
	"testing"

	"github.com/segmentio/encoding/json"
)

func TestOnlyDeepNestingIsRefused(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for name, c := range map[string]struct {
		text    string
		refused bool
	}{
		"at the limit":           {nested(maxDepth), false},
		"over the limit":         {nested(maxDepth + 1), true},
		"objects without end":    {strings.Repeat(`{"a":`, 1<<20), true},
		"many, side by side":     {"[" + strings.Repeat("{},", 2*maxDepth) + "1]", false},
		"brackets in a string":   {`"\"` + strings.Repeat("[", 2*maxDepth) + `"`, false},
		"after a backslash":      {`["\\",` + nested(maxDepth) + "]", true},
		"after closing brackets": {`["` + strings.Repeat("]", 10) + `",` + nested(maxDepth) + "]", true},
	} {
		var raw json.RawMessage
		err := Unmarshal([]byte(c.text), &raw)
		if c.refused != (err != nil) || c.refused && !strings.Contains(err.Error(), "max depth") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
