package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"weir": func() { weir.Main() }}) }

func TestEveryQueryPassesItsTestsAndAnswersFromGeneratedEvents(t *testing.T) {
	input := t.TempDir()
	if err := generate(input, 5000); err != nil {
		t.Fatal(err)
	}
	for n := range 23 {
		file := fmt.Sprintf("q%d.yaml", n)
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			output := filepath.Join(t.TempDir(), "rows.jsonl")
			for _, call := range [][]string{{"test", file}, {"run", "--temp", file}} {
				command := exec.CommandContext(t.Context(), "weir", call...)
				command.Env = append(command.Environ(), "INPUT="+input, "OUTPUT="+output)
				if said, err := command.CombinedOutput(); err != nil {
					t.Fatalf("weir %s: %v\n%s", call[0], err, said)
				}
			}
			if rows, err := os.ReadFile(output); len(rows) == 0 {
				t.Errorf("no rows were written: %v", err)
			}
		})
	}
}
