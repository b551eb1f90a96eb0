// Bench measures Weir beside its peers, on the same machine in the same run,
// checks that their answers agree, and prints Markdown tables.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

type suite struct {
	name string
	run  func(*bench) error
}

func suites() []suite {
	return []suite{
		{"hourly", hourly},
		{"keys", manyKeys},
		{"steps", steps},
		{"hub", hub},
		{"kafka", kafka},
	}
}

// bench is what the suites share.
type bench struct {
	work    string // inputs and peers, which are kept from run to run
	weir    string
	flights string
	rounds  int
}

func main() {
	b := &bench{}
	flag.StringVar(&b.work, "work", filepath.Join(os.TempDir(), "weir-bench"), "the folder for inputs, stores and peers")
	flag.StringVar(&b.flights, "flights", "", "a gzipped CSV of a quarter's flights: date, delay, distance, origin, destination")
	flag.IntVar(&b.rounds, "rounds", 3, "how many paired runs each median is of")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(names []string) (err error) {
	chosen := slices.DeleteFunc(suites(), func(s suite) bool { return len(names) > 0 && !slices.Contains(names, s.name) })
	if len(chosen) < len(names) {
		var known []string
		for _, s := range suites() {
			known = append(known, s.name)
		}
		return errors.New("the suites are " + strings.Join(known, ", "))
	}
	if b.work, err = filepath.Abs(b.work); err != nil {
		return err
	}
	b.weir = b.path("weir")
	if _, err := output(exec.Command("go", "build", "-C", "..", "-o", b.weir, "./cmd/weir")); err != nil {
		return err
	}
	for _, s := range chosen {
		if err := s.run(b); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.work, name) }

// job empties the folder of one Weir run, and writes its file there.
func (b *bench) job(text string) (file, data string, err error) {
	dir := b.path("job")
	file, data = filepath.Join(dir, "weir.yaml"), filepath.Join(dir, "data")
	return file, data, errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755), os.WriteFile(file, []byte(text), 0o644))
}
