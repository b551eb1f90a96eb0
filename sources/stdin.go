package sources

import (
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sources/internal/records"
)

type stdinSettings struct {
	Format    string            `key:"format" shape:"scalar" default:"jsonl" enum:"jsonl,ndjson,json,csv,tsv,lines" doc:"How the input is read."`
	Types     map[string]string `key:"types" doc:"As for the file source."`
	Delimiter string            `key:"delimiter" doc:"As for the file source."`
	Decimal   string            `key:"decimal" doc:"As for the file source."`
}

func stdin() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "stdin",
		Doc: "Reads standard input to its end, in any format of the file source.\n\n" +
			"Records are published as they come. CSV first waits up to a second for the rows that its types are judged on.\n\n" +
			"A pipe cannot be read again, so delivery is **at most once**: input that was read but not yet stored " +
			"is lost if Weir is killed, and each run takes its input for new.",
		Example: "stdin: {format: csv}",
	}, func(s stdinSettings, c flow.Checker) flow.Source {
		options := records.Options{Format: s.Format, Delimiter: s.Delimiter, Decimal: s.Decimal, Types: s.Types}
		options.Check("", c.Errorf)
		return records.Stdin(options)
	})
}
