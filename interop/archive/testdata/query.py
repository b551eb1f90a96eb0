"""Runs SQL in DuckDB, and prints the first column of its answer."""

import sys

import duckdb

db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.execute("set enable_progress_bar = false")
for row in db.execute(sys.argv[1]).fetchall():
    print(row[0])
