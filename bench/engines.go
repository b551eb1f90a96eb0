package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// timed runs a program whose file reads ${INPUT} and writes ${OUTPUT}.
func timed(cmd *exec.Cmd, in dataset, out string) (sample, error) {
	cmd.Env = append(cmd.Environ(), "INPUT="+in.dir, "OUTPUT="+filepath.Join(out, "rows.jsonl"))
	used, err := measure(cmd)
	return sample{Seconds: used.seconds, AnonMB: used.anonMB}, err
}

// weirEngine goes from the files through synced topics to a synced file, in a new process and an empty store.
func (b *bench) weirEngine() engine {
	return engine{"weir", func(w workload, in dataset, out string) (sample, error) {
		if err := os.RemoveAll(b.path("store")); err != nil {
			return sample{}, err
		}
		return timed(exec.Command(b.weir, "run", w.file, "--data", b.path("store")), in, out)
	}}
}

// replayEngine reads the topic that weirEngine has just filled.
func (b *bench) replayEngine() engine {
	return engine{"replay", func(w workload, in dataset, out string) (sample, error) {
		rows, err := os.Create(filepath.Join(out, "replayed.jsonl"))
		if err != nil {
			return sample{}, err
		}
		defer rows.Close()
		cmd := exec.Command(b.weir, "replay", w.file, w.query, "--data", b.path("store"))
		cmd.Stdout = rows
		return timed(cmd, in, out)
	}}
}

func (b *bench) duckDBEngine() engine {
	return engine{"duckdb", func(w workload, in dataset, out string) (sample, error) {
		s, err := readScript("duckdb", w.suite, in.dir)
		if err != nil {
			return sample{}, err
		}
		rows := sqlText(filepath.Join(out, "rows.jsonl"))
		script := fmt.Sprintf("%s copy (%s) to %s (format json)", s.declarations, s.sections[w.query], rows)
		seconds, err := b.duckDB(script, "seconds")
		return sample{Seconds: seconds}, err
	}}
}

func (b *bench) benthosEngine() engine {
	return engine{"benthos", func(w workload, in dataset, out string) (sample, error) {
		program := b.path("benthos/benthos")
		if _, err := output(exec.Command("go", "build", "-C", "peers/benthos", "-o", program, ".")); err != nil {
			return sample{}, err
		}
		cmd := exec.Command(program, "run", filepath.Join("peers", "benthos", w.query+".yaml"))
		// At Go's default pace, its small heap is collected all the time.
		cmd.Env = append(cmd.Environ(), "GOGC=800")
		return timed(cmd, in, out)
	}}
}
