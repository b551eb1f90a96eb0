// Package capture is the sink that archives a topic as files.
package capture

import (
	"context"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/internal/clients/bucket"
)

type sinkSettings struct {
	bucket.Settings
	Format string        `key:"format" default:"avro" enum:"avro,parquet,jsonl" doc:"Avro has the schema of Event Hubs Capture."`
	Every  time.Duration `key:"every" default:"5m" min:"1s" max:"1d" doc:"A file holds the events that arrived in one window of this length."`
	Size   flow.Size     `key:"size" default:"300MB" min:"1KB" max:"2GB" doc:"A file is closed early at about this size, before compression."`
	Path   string        `key:"path" doc:"A template for the files' names. When absent, that of Event Hubs Capture."`
}

// Sink declares the capture sink.
func Sink() flow.Part {
	return flow.NewSink(flow.Spec{
		Name: "capture",
		Doc: "Archives a topic as Avro, Parquet or JSON Lines, in a folder, on S3 or in Azure Blob Storage.\n\n" +
			"Each event is archived **exactly once**, with its key, headers and times. See [capture](connectors/capture.md).",
		Example: "capture:\n  url: s3://archive/weir\n  format: parquet\n  every: 15m",
	}, func(s sinkSettings, c flow.Checker) flow.Sink {
		return &sink{s, s.Check(c), archive.CheckTemplate(s.Path, c)}
	})
}

type sink struct {
	settings sinkSettings
	open     bucket.Opener
	template archive.Template
}

func (s *sink) Open(ctx context.Context, outlet flow.Outlet) (flow.Writer, error) {
	b, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	w := &writer{sink: s, bucket: b, outlet: outlet, identity: outlet.Identity()}
	w.files = make([]*file, w.identity.Partitions+1)
	w.queues = make([][]queued, w.identity.Partitions+1)
	if err := archive.DecodeCursor(outlet, &w.state); err != nil {
		return nil, err
	}
	if w.state.ID != w.identity.ID {
		w.state = sinkCursor{ID: w.identity.ID}
	}
	w.state.Lanes = append(w.state.Lanes, make([]lane, len(w.files)-len(w.state.Lanes))...)
	// A store that is down or refuses is found out now, and not when the first file closes.
	if _, _, err := w.find(ctx, &lane{}, b.Root()+".weir"); err != nil {
		return nil, err
	}
	return w, w.recover(ctx)
}
