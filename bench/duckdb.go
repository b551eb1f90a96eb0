package main

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
)

const duckDBPackage = "duckdb==2.0.1"

// duckScript times the statement alone, so that Python's start is not held against DuckDB.
const duckScript = `
import duckdb, sys, time
db: duckdb.DuckDBPyConnection = duckdb.connect(config={"autoinstall_known_extensions": False})
db.execute("set enable_progress_bar = false")
start: float = time.perf_counter()
rows: list[tuple[object, ...]] = db.execute(sys.argv[1]).fetchall()
print(time.perf_counter() - start if sys.argv[2] == "seconds" else rows[0][0])
`

// duckDB runs a statement, and gives its "seconds" or the number that is its "answer".
func (b *bench) duckDB(statement, what string) (float64, error) {
	python := b.path("duckdb/bin/python")
	if _, err := os.Stat(b.path("duckdb/installed")); err != nil {
		for _, cmd := range []*exec.Cmd{
			exec.Command("python3", "-m", "venv", b.path("duckdb")),
			exec.Command(python, "-m", "pip", "install", "--quiet", duckDBPackage),
			exec.Command("touch", b.path("duckdb/installed")),
		} {
			if _, err := output(cmd); err != nil {
				return 0, err
			}
		}
	}
	printed, err := output(exec.Command(python, "-c", duckScript, statement, what))
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(printed, 64)
}

func sqlText(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
