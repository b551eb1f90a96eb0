package e2e

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// TestMain puts the test binary on the PATH as weir, so that tests run the real process.
func TestMain(m *testing.M) {
	testscript.Main(fromRoot{m}, map[string]func(){
		"weir":        func() { weir.Main() },
		"weir-mortal": func() { weir.Main(dieIf()) },
	})
}

// fromRoot runs the tests in the repository's root, to which their paths are relative.
type fromRoot struct{ tests *testing.M }

func (f fromRoot) Run() int {
	if err := os.Chdir("../.."); err != nil {
		panic(err)
	}
	return f.tests.Run()
}

// dieIf is a function that kills the process at a chosen event.
func dieIf() flow.Function {
	return flow.Function{Spec: flow.Spec{Name: "dieIf"}, MinArgs: 1, MaxArgs: 1, Call: func(args []event.Value) (event.Value, error) {
		if !args[0].Bool() {
			return args[0], nil
		}
		self, err := os.FindProcess(os.Getpid())
		if err != nil {
			return event.Value{}, err
		}
		return args[0], self.Kill()
	}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// succeed runs weir in dir, and gives its stdout.
func succeed(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), "weir", args...)
	command.Dir, command.Stderr = dir, &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("weir %s: %v\n%s%s", strings.Join(args, " "), err, stdout, &stderr)
	}
	return string(stdout)
}

// startHub runs the weir.yaml in dir, and gives the first address that it listens on.
func startHub(t *testing.T, dir string) (process *exec.Cmd, address string) {
	process = exec.CommandContext(t.Context(), "weir", "run", "weir.yaml")
	process.Dir = dir
	stderr, err := process.StderrPipe()
	must(t, err)
	must(t, process.Start())
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(stderr, &said)); address == ""; {
		if !lines.Scan() {
			t.Fatalf("the hub did not start:\n%s", &said)
		}
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	return process, address
}

func TestEveryExamplePassesItsTests(t *testing.T) {
	files, err := filepath.Glob("examples/*/weir.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, file := range files {
		dir := filepath.Dir(file)
		if _, err := os.Stat(filepath.Join(dir, "main.go")); err == nil {
			continue // it adds parts, so the test beside it runs it
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			succeed(t, dir, "test", "weir.yaml")
		})
	}
}
