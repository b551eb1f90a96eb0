package service

import (
	"context"
	"time"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/browse"
)

// A rate has maxRateSteps steps. Each takes one offset lookup in every partition, so a topic with many
// partitions gets fewer steps, to stay near rateLookups.
const (
	minRateSteps, maxRateSteps = 10, 60
	rateLookups                = 1024
)

// withSelection runs a bounded scan from where a selection starts.
func (ns *Namespace) withSelection(ctx context.Context, s api.Selection, scan func(from []log.Position) error) error {
	return ns.withStore(ctx, func() error {
		topic, err := ns.find(s.Topic)
		if err != nil {
			return err
		}
		from, err := ns.locate(topic, api.Consume{From: s.From, Partitions: s.Partitions})
		if err != nil {
			return err
		}
		return scan(from)
	})
}

// Search implements [api.Browser].
func (ns *Namespace) Search(ctx context.Context, request api.Search) (found api.Found, err error) {
	err = ns.withSelection(ctx, request.Selection, func(from []log.Position) (err error) {
		found, err = browse.Search(ctx, ns.storage.Log, ns.options.Language.Parts, from, request)
		return err
	})
	return found, err
}

// Chart implements [api.Browser].
func (ns *Namespace) Chart(ctx context.Context, request api.ChartRequest) (chart api.Chart, err error) {
	err = ns.withSelection(ctx, request.Selection, func(from []log.Position) (err error) {
		chart, err = browse.Chart(ctx, ns.storage.Log, ns.options.Language.Parts, from, request)
		return err
	})
	return chart, err
}

// Rate needs no record of its own: it looks up the offsets at the ends of each step.
func (ns *Namespace) Rate(ctx context.Context, name string, span time.Duration) (rate api.Rate, err error) {
	err = ns.withStore(ctx, func() error {
		topic, err := ns.find(name)
		if err != nil {
			return err
		}
		steps := time.Duration(min(max(rateLookups/topic.Partitions, minRateSteps), maxRateSteps))
		step := span / steps
		rate.Start, rate.Step = time.Now().UTC().Truncate(step).Add(-steps*step), step.Seconds()
		var before int64
		for i := range steps + 1 {
			positions, err := ns.locate(topic, api.Consume{From: rate.Start.Add(i * step).Format(time.RFC3339Nano)})
			if err != nil {
				return err
			}
			var arrived int64
			for _, position := range positions {
				arrived += position.Offset
			}
			if i > 0 {
				rate.Events = append(rate.Events, max(arrived-before, 0))
			}
			before = arrived
		}
		return nil
	})
	return rate, err
}
