package settings

import (
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/chrono"
)

func FuzzUnits(f *testing.F) {
	for _, text := range []string{"256KB", "1.5 GiB", "8388608TB", "1_000", "1e6", "5 minutes 3 secs"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if bytes, err := parseSize(text); err == nil && bytes < 0 {
			t.Errorf("%q is %d bytes", text, bytes)
		}
		whole, notWhole := (&Shape{class: integer}).parseQuantity(text)
		if want, err := strconv.ParseInt(text, 10, 64); err == nil && (notWhole != nil || whole.whole != want) {
			t.Errorf("%q is %d: %v", text, whole.whole, notWhole)
		}
		if fix, offered := strings.CutPrefix(respell(text), "write "); offered {
			if _, err := chrono.ParseDuration(fix); err != nil {
				t.Errorf("the fix for %q is %q: %v", text, fix, err)
			}
		}
	})
}
