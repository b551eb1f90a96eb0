package badgerdir

import (
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

func TestOnlyTheCheckedVersionOfBadgerIsAccepted(t *testing.T) {
	t.Cleanup(func() { readBuildInfo = debug.ReadBuildInfo })
	for name, c := range map[string]struct {
		version     string
		replacement *debug.Module
		refusal     string
	}{
		"the checked one":     {version: checkedVersion},
		"a newer one":         {version: "v4.99.0", refusal: "v4.99.0"},
		"a newer one, pinned": {version: "v4.99.0", replacement: &debug.Module{Path: badgerModule, Version: checkedVersion}},
		"a local copy":        {checkedVersion, &debug.Module{Path: "../badger", Version: "(devel)"}, "../badger"},
		"a fork":              {checkedVersion, &debug.Module{Path: "example.com/fork", Version: checkedVersion}, "fork"},
	} {
		readBuildInfo = func() (*debug.BuildInfo, bool) {
			return &debug.BuildInfo{Deps: []*debug.Module{
				{Path: "example.com/other", Version: "v1.0.0"},
				{Path: badgerModule, Version: c.version, Replace: c.replacement},
			}}, true
		}
		_, err := New(t.TempDir(), nil)
		switch {
		case c.refusal == "" && err != nil:
			t.Errorf("%s is refused: %v", name, err)
		case c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)):
			t.Errorf("%s gives %v, want an error that names %s", name, err, c.refusal)
		}
	}
}

func TestGoModRequiresTheCheckedVersionOfBadger(t *testing.T) {
	goMod, err := os.ReadFile("../../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	words := strings.Fields(string(goMod))
	if required := words[slices.Index(words, badgerModule)+1]; required != checkedVersion {
		t.Errorf("go.mod requires Badger %s, and this package was checked against %s", required, checkedVersion)
	}
}
