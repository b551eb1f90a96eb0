// Package postgres is the sink that writes to a PostgreSQL table.
package postgres

import (
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
)

type sinkSettings struct {
	URL     flow.Secret   `key:"url" required:"true" doc:"Like postgres://user:password@host:5432/database."`
	Table   string        `key:"table" required:"true" doc:"The table to write to, with or without its schema. It must exist."`
	Mode    string        `key:"mode" enum:"insert,upsert" default:"insert" doc:"With upsert, an event updates the row that has its key, if there is one, and an empty body deletes it."`
	Key     []string      `key:"key" doc:"For upsert: the columns of a unique index. When absent, the primary key."`
	Columns []string      `key:"columns" doc:"The columns to write; other fields are passed over. When absent, every field needs a column."`
	Timeout time.Duration `key:"timeout" default:"1m" min:"1s" doc:"How long one statement may take before the sink connects again."`
}

// Sink declares the postgres sink.
func Sink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "postgres",
		Doc: "Inserts or upserts each event as a row of a PostgreSQL table.\n\n" +
			"Fields go to the columns of their names. An event that the table refuses goes to `SINK.failed`.\n\n" +
			"Each event is written **exactly once**: the sink's position is stored in the same transaction. " +
			"See [PostgreSQL](connectors/postgres.md).",
		Example: "postgres:\n  url: postgres://weir@db.example.com/reports\n  table: hourly_sales\n  mode: upsert",
	}, func(s sinkSettings, c flow.Checker) flow.Sink {
		pgclient.CheckURL(s.URL, c)
		if len(s.Key) > 0 && !s.upsert() {
			c.Errorf("key", `"key" is for upserts: add "mode: upsert"`)
		}
		return s
	})
}

func (s sinkSettings) upsert() bool { return s.Mode == "upsert" }
