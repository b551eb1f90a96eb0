package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// workload is one question, which each engine answers from the same JSON Lines.
type workload struct {
	suite, name string
	query       string // the name of its Weir file and of its SQL
	file        string // the Weir file, which reads ${INPUT} and writes ${OUTPUT}
	input       func() (dataset, error)
	engines     []engine
}

// dataset is a folder of input, and the number of events in it that a workload reads.
type dataset struct {
	dir    string
	events int
}

// engine runs a workload once, and leaves its rows in the empty folder out.
type engine struct {
	name string
	run  func(w workload, in dataset, out string) (sample, error)
}

// compare runs the chosen workloads. One that fails does not cost the others their run.
func (b *bench) compare(workloads []workload) (failures error) {
	for _, w := range workloads {
		if !b.only.has(w.name) {
			continue
		}
		in, err := w.input()
		if err != nil {
			return err
		}
		if err := b.timeRounds(w, in); err != nil {
			fmt.Fprintln(os.Stderr, w.suite, w.name, "failed")
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// timeRounds runs every engine in each round, so that a drift in the speed of the machine hits all alike.
func (b *bench) timeRounds(w workload, in dataset) error {
	for round := range b.rounds {
		for _, e := range w.engines {
			if !b.engines.has(e.name) {
				continue
			}
			if err := b.timeRun(w, in, e, round == 0 && b.check); err != nil {
				return fmt.Errorf("%s on %s: %w", w.name, e.name, err)
			}
		}
	}
	return nil
}

func (b *bench) timeRun(w workload, in dataset, e engine, check bool) error {
	out := b.path("rows/" + w.name + "-" + e.name)
	if err := emptyDir(out); err != nil {
		return err
	}
	s, err := e.run(w, in, out)
	if err != nil {
		return err
	}
	if check && e.name != "duckdb" {
		if err := b.agree(w, in, e.name, out); err != nil {
			return err
		}
	}
	s.Suite, s.Workload, s.Engine, s.Events = w.suite, w.name, e.name, in.events
	// Rows that a peer left unsynced would be written out during the next engine's turn.
	return errors.Join(b.record(s), os.RemoveAll(out))
}

func emptyDir(dir string) error { return errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)) }

// script is a peer's SQL for a suite: declarations, then sections that each begin with "-- name: NAME".
type script struct {
	declarations string
	sections     map[string]string
}

func readScript(peer, suite, input string) (script, error) {
	text, err := os.ReadFile(filepath.Join("peers", peer, suite+".sql"))
	parts := strings.Split(strings.ReplaceAll(string(text), "${INPUT}", strings.ReplaceAll(input, "'", "''")), "\n-- name: ")
	s := script{parts[0], map[string]string{}}
	for _, part := range parts[1:] {
		name, body, _ := strings.Cut(part, "\n")
		s.sections[name] = body
	}
	return s, err
}

// agreement counts the rows that only one side has. Floats are cut at an odd point of their
// fourth decimal, where no mean of whole numbers falls, so that their last bits do not matter.
const agreement = `
create macro plain(x) as
  case when typeof(x) = 'DOUBLE' then floor(try_cast(x::varchar as double) * 1000 + 1 / pi())::varchar else x::varchar end;
create table given as select hash(r) from (select plain(columns(*)) from (%s)) r;
create table wanted as select hash(r) from (select plain(columns(*)) from (%s)) r;
select count(*) from ((from given except all from wanted) union all (from wanted except all from given))`

// agree compares the rows in out with DuckDB's. Where a query updates its rows, the section
// "NAME settled" picks the final ones from the table written, whose rowid is the order of writing.
func (b *bench) agree(w workload, in dataset, engine, out string) error {
	// Flink drops the processing-time windows that are open when its input ends.
	if engine == "flink" && w.query == "q12" {
		return nil
	}
	s, err := readScript("duckdb", w.suite, in.dir)
	if err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(out, "[^.]*"))
	if err != nil {
		return err
	}
	// Flink ends the names of a task's files with a counter.
	slices.SortStableFunc(files, func(a, b string) int { return len(a) - len(b) })
	query := s.sections[w.query]
	statements := fmt.Sprintf("%s create table written as from (%s) limit 0;", s.declarations, query)
	for _, file := range files {
		statements += fmt.Sprintf("copy written from %s (format json);", sqlText(file))
	}
	settled := cmp.Or(s.sections[w.query+" settled"], "from written")
	differing, err := b.duckDB(statements+fmt.Sprintf(agreement, settled, query), "answer")
	if err == nil && differing != 0 {
		err = fmt.Errorf("%.0f rows differ between DuckDB's answer and that in %s", differing, out)
	}
	return err
}
