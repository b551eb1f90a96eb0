package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"custom-step": main}) }

func TestTheStepIsKnownToEveryCommand(t *testing.T) {
	data := t.TempDir()
	for _, c := range []struct{ call, want string }{
		{"test weir.yaml", "2 passed, 0 failed"},
		{"run weir.yaml", `"was":"shut"`},
		{"replay weir.yaml door-changes --diff", "No row differs"},
		{"schema", "The value to watch."},
	} {
		said, err := exec.Command("custom-step", append(strings.Fields(c.call), "--data", data)...).CombinedOutput()
		if err != nil || !strings.Contains(string(said), c.want) {
			t.Errorf("%s: got %v, and no %q in:\n%s", c.call, err, c.want, said)
		}
	}
}
