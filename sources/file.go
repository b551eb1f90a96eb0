package sources

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sources/internal/records"
)

type fileSettings struct {
	Path      flow.Path         `key:"path" shape:"scalar" required:"true" doc:"A file, or a glob such as logs/**/*.jsonl. Matches are read in name order."`
	Format    string            `key:"format" enum:"jsonl,ndjson,json,csv,tsv,parquet,lines" doc:"Overrides the extension."`
	Follow    bool              `key:"follow" doc:"Keeps waiting for new lines and new files, through rotation and truncation."`
	Types     map[string]string `key:"types" doc:"CSV columns whose type is not to be judged from their cells: string, number or boolean."`
	Delimiter string            `key:"delimiter" doc:"The character between CSV cells, or the word tab. When absent, the header decides among comma, semicolon and tab."`
	Decimal   string            `key:"decimal" doc:"The decimal mark of CSV numbers, a point or a comma, which tells what 1.234 and 1,234 mean. When absent, the other numbers decide."`
}

func file() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "file",
		Doc: "Reads JSON Lines, JSON, CSV, TSV, Parquet or plain lines from files.\n\n" +
			"The extension picks the format, also under `.gz` or `.zst`. Any other file is read as lines, " +
			"each giving `{\"line\": …}`.\n\n" +
			"Each record is delivered **exactly once**: the position in every file is stored in the same commit as its events. " +
			"A later run reads only new files and what was appended. A file whose content was replaced is read from its start.",
		Example: "file:\n  path: orders/*.csv\n  types: {zip: string}\n  follow: true",
	}, func(s fileSettings, c flow.Checker) flow.Source {
		options := records.Options{
			Format: s.Format, Delimiter: s.Delimiter, Decimal: s.Decimal, Types: s.Types, Follow: s.Follow,
		}
		if s.Path != "" {
			options.Check(string(s.Path), c.Errorf)
		}
		return records.File(string(s.Path), options)
	})
}
