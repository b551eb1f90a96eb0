package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var (
	killSeed   = flag.Uint64("kill.seed", 1, "the seed of the first round of the kill test")
	killRounds = flag.Uint64("kill.rounds", 2, "how many rounds the kill test has; every other one has little memory")
	killEvents = flag.Int("kill.events", 12_000, "how many events the kill test's input has")
)

// fewReadings is for the race detector, and still gives each output of testdata/kill.yaml a row.
const fewReadings = 2000

// readings makes input that is somewhat out of order, with a few lines that are very late or broken.
func readings(count int) []byte {
	random := rand.New(rand.NewPCG(7, 7))
	var text []byte
	for n := range count {
		at := 1_700_000_000_000 + n*250 - random.IntN(4000)
		switch {
		case n%1009 == 1008:
			at -= 86_400_000
		case n%1013 == 1012:
			text = append(text, "not JSON\n"...)
		}
		text = fmt.Appendf(text, `{"n":%d,"at":%d,"meter":"m%d","site":%d,"value":%.2f,"tags":["t%d","u%d"]}`+"\n",
			n, at, int(random.ExpFloat64()*150), random.IntN(7), random.Float64()*100, n%3, n%5)
	}
	return text
}

// workplace makes a folder that holds the files.
func workplace(t *testing.T, files map[string][]byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "out"), 0o755))
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	return dir
}

func compareOutputs(t *testing.T, gotDir, wantDir string) {
	t.Helper()
	files, err := os.ReadDir(filepath.Join(wantDir, "out"))
	if err != nil || len(files) == 0 {
		t.Fatalf("the undisturbed run wrote nothing: %v", err)
	}
	for _, file := range files {
		want, err := os.ReadFile(filepath.Join(wantDir, "out", file.Name()))
		must(t, err)
		got, err := os.ReadFile(filepath.Join(gotDir, "out", file.Name()))
		must(t, err)
		if len(want) == 0 {
			t.Errorf("%s is empty, so it shows nothing", file.Name())
		}
		if bytes.Equal(got, want) {
			continue
		}
		gotLines, wantLines := strings.Split(string(got), "\n"), strings.Split(string(want), "\n")
		line := 0
		for line < min(len(gotLines), len(wantLines))-1 && gotLines[line] == wantLines[line] {
			line++
		}
		t.Errorf("%s has %d lines for %d, and differs from line %d on:\n got %s\nwant %s",
			file.Name(), len(gotLines)-1, len(wantLines)-1, line+1, gotLines[line], wantLines[line])
	}
}

// runFor runs weir, and reports whether it had to be killed when its time was up.
func runFor(t *testing.T, life time.Duration, dir string, args ...string) (killed bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), life)
	defer cancel()
	command := exec.CommandContext(ctx, "weir", args...)
	command.Dir = dir
	said, err := command.CombinedOutput()
	if state := command.ProcessState; state != nil && state.ExitCode() > 0 || err != nil && ctx.Err() == nil {
		t.Fatalf("weir %s: %v\n%s", strings.Join(args, " "), err, said)
	}
	return err != nil
}

func TestKillsAtRandomMomentsChangeNoOutput(t *testing.T) {
	events, rounds := *killEvents, *killRounds
	if testing.Short() {
		events, rounds = fewReadings, 1
	}
	definition, err := os.ReadFile("internal/e2e/testdata/kill.yaml")
	must(t, err)
	files := map[string][]byte{
		"weir.yaml":      definition,
		"readings.jsonl": readings(events),
		"sites.csv":      []byte("site,name\n0,Aarhus\n1,Bergen\n2,Cork\n3,Delft\n4,Essen\n"),
	}
	undisturbed, began := workplace(t, files), time.Now()
	succeed(t, undisturbed, "run", "weir.yaml")
	took := time.Since(began)

	for seed := *killSeed; seed < *killSeed+rounds; seed++ {
		memory := []string{"4MB", "256MB"}[seed%2]
		t.Run(fmt.Sprintf("seed %d with %s", seed, memory), func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(seed, 0)), workplace(t, files)
			// Lives start short, to hit the making of the store, and grow, so that the work gets done.
			kills, longest := 0, float64(took)/20
			for runFor(t, time.Duration((0.2+0.8*random.Float64())*longest), dir, "run", "weir.yaml", "--memory", memory) {
				kills++
				longest *= 1.25
			}
			t.Logf("%d kills", kills)
			if kills == 0 {
				t.Error("the run ended before any kill")
			}
			compareOutputs(t, dir, undisturbed)
			if got := succeed(t, dir, "replay", "weir.yaml", "sessions", "--diff"); got != "" {
				t.Errorf("a replay differs from the live output:\n%.500s", got)
			}
		})
	}
}

func TestAnInterruptedApplyLeavesTheOldPipeline(t *testing.T) {
	const old = `
sources:
  meters: {file: readings.jsonl, to: readings}
topics:
  readings: {partitions: 2, key: meter, time: at}
pipelines:
  usage:
    from: readings
    steps:
      - filter: value > 1
      - group: [meter, site]
      - window: {tumbling: 1h}
      - aggregate: {values: collect(value)}
    to: usage
sinks:
  usage-file: {from: usage, file: out/usage.jsonl}
`
	const events = 20_000
	edited := strings.NewReplacer("value > 1", "not dieIf(n == ${DIE_AT})", "1h", "2h").Replace(old)
	files := map[string][]byte{"old.yaml": []byte(old), "new.yaml": []byte(edited), "readings.jsonl": readings(events)}
	undisturbed, dir := workplace(t, files), workplace(t, files)
	succeed(t, undisturbed, "run", "old.yaml")
	succeed(t, dir, "run", "old.yaml", "--no-flush")
	before := succeed(t, dir, "state", "usage")

	for _, n := range []int{0, events / 2, events - 1} {
		apply := exec.CommandContext(t.Context(), "weir-mortal", "replay", "new.yaml", "usage", "--apply", "--memory", "1MB")
		apply.Dir, apply.Env = dir, append(os.Environ(), fmt.Sprint("DIE_AT=", n))
		if said, _ := apply.CombinedOutput(); apply.ProcessState.ExitCode() != -1 {
			t.Fatalf("the apply was not killed at event %d: %s", n, said)
		}
		if after := succeed(t, dir, "state", "usage"); before == "" || after != before {
			t.Fatalf("after a kill at event %d the state has %d bytes, and before it had %d", n, len(after), len(before))
		}
	}
	succeed(t, dir, "run", "old.yaml")
	compareOutputs(t, dir, undisturbed)
}
