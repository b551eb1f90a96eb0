// Package records turns files and pipes into events. The file and stdin
// sources and weir publish all read through it.
package records

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/engine/flow"
)

// Options says how input is read. The zero value goes by a file's extension,
// and takes standard input for JSON Lines.
type Options struct {
	Format    string            // jsonl, ndjson, json, csv, tsv, parquet or lines
	Delimiter string            // of CSV cells: one character, or "tab"
	Types     map[string]string // of CSV columns: string, number or boolean
	Decimal   string            // the decimal mark of CSV numbers: "." or ","
	Fields    []string          // that the Weir file names; a CSV header matches them in any letter case
	Follow    bool              // wait for more at the end; files only
}

// File reads the file at path, or all that match it as a glob.
func File(path string, o Options) flow.Source { return fileSource{path, o} }

// Stdin reads standard input to its end.
func Stdin(o Options) flow.Source { return stdinSource{o} }

type format string

const (
	formatJSONLines format = "jsonl"
	formatJSON      format = "json"
	formatCSV       format = "csv"
	formatTSV       format = "tsv"
	formatParquet   format = "parquet"
	formatLines     format = "lines"
)

func (f format) tabular() bool { return f == formatCSV || f == formatTSV }

func formatNamed(name string) (format, bool) {
	switch f := format(strings.ToLower(name)); f {
	case "ndjson":
		return formatJSONLines, true
	case formatJSONLines, formatJSON, formatCSV, formatTSV, formatParquet, formatLines:
		return f, true
	}
	return formatLines, false
}

func extension(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

func compressed(path string) bool { return extension(path) == "gz" || extension(path) == "zst" }

// formatOf gives the format of the file at path, or of standard input if path is empty.
func (o Options) formatOf(path string) format {
	name := o.Format
	switch {
	case name != "":
	case path == "":
		return formatJSONLines
	case compressed(path):
		name = extension(strings.TrimSuffix(path, filepath.Ext(path)))
	default:
		name = extension(path)
	}
	f, _ := formatNamed(name)
	return f
}

// delimiter gives the delimiter that was asked for, if any.
func (o Options) delimiter() string {
	if o.Delimiter == "tab" || o.Delimiter == `\t` {
		return "\t"
	}
	return o.Delimiter
}

func isDelimiter(text string) bool {
	return len(text) == 1 && text[0] < utf8.RuneSelf && !strings.ContainsAny(text, "\"\r\n")
}

// decimal gives the decimal mark that was asked for, or 0.
func (o Options) decimal() byte {
	if o.Decimal == "" {
		return 0
	}
	return o.Decimal[0]
}

// Check reports each mistake in o, with the key that it is under. path is as
// for [File], or empty for [Stdin].
func (o Options) Check(path string, report func(key, format string, args ...any)) {
	if _, ok := formatNamed(o.Format); !ok && o.Format != "" {
		report("format", "unknown format %q: use jsonl, json, csv, tsv, parquet or lines", o.Format)
		return
	}
	if d := o.delimiter(); d != "" && !isDelimiter(d) {
		report("delimiter", `%q cannot be a delimiter: use one ASCII character such as ";" or "|", or "tab"`, o.Delimiter)
	}
	if o.Decimal != "" && o.Decimal != "." && o.Decimal != "," {
		report("decimal", `%q cannot be a decimal mark: use "." or ","`, o.Decimal)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Types)) {
		if t := columnType(o.Types[name]); t != typeString && t != typeNumber && t != typeBoolean {
			report("types."+name, "unknown type %q for column %q: use string, number or boolean", t, name)
		}
	}
	mixed := o.Format == "" && isGlob(filepath.Base(path)) // the files that match may be of any format
	if f := o.formatOf(path); !f.tabular() && !mixed {
		const message = `%q is for CSV, but this input is read as %s: remove it, or set the format to csv`
		if o.Delimiter != "" {
			report("delimiter", message, "delimiter", f)
		}
		if o.Decimal != "" {
			report("decimal", message, "decimal", f)
		}
		if len(o.Types) > 0 {
			report("types", message, "types", f)
		}
	}
}

// firstMistake is Check for callers that have no Weir file to point into.
func (o Options) firstMistake(path string) (err error) {
	o.Check(path, func(_, format string, args ...any) {
		if err == nil {
			err = fmt.Errorf(format, args...)
		}
	})
	return err
}
