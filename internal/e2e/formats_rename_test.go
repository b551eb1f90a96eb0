package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestPartsOfAStoreFromBeforeIDsAreRenamedSafely(t *testing.T) {
	t.Parallel()
	kept := keptFormatOf(1)
	dir := kept.unpack(t, false)
	rename := func(renames ...string) {
		edited := strings.NewReplacer(renames...).Replace(string(kept.read(t, "weir.yaml")))
		must(t, os.WriteFile(filepath.Join(dir, "weir.yaml"), []byte(edited), 0o644))
	}
	const source, pipeline, queue, sink = "  meters: {", "  tumbling:\n", "  work: {", "  chained-file: {"

	rename(source, "  a: {", pipeline, "  b:\n", queue, "  c: {", sink, "  d: {", "from: tumbling.", "from: b.")
	run := exec.CommandContext(t.Context(), "weir", "run", "weir.yaml")
	run.Dir = dir
	said, _ := run.CombinedOutput()
	for _, remedy := range []string{"a:  id: meters", "b:  id: tumbling", "c:  id: work", "d:  id: chained-file"} {
		if run.ProcessState.ExitCode() != 2 || !strings.Contains(string(said), remedy) {
			t.Fatalf("the run was not refused with %q: %s", remedy, said)
		}
	}

	rename(source, "  a: {id: meters, ", pipeline, "  b:\n    id: tumbling\n", queue, "  c: {id: work, ", sink, "  d: {id: chained-file, ")
	kept.finish(t, dir)
	compareOutputs(t, dir, string(kept))
	succeed(t, dir, "replay", "weir.yaml", "chained", "--diff")
}
