package service

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

const progressInterval = 100 * time.Millisecond

// Replay implements [api.Pipelines].
func (ns *Namespace) Replay(
	ctx context.Context, request api.Replay, to api.ReplayHandler,
) (counts status.Counts, err error) {
	ctx, done, err := ns.calls.Begin(ctx)
	if err != nil {
		return counts, err
	}
	defer done()
	out := &relay{to: to}
	p, err := ns.replayPlan(request, out.notice)
	if err != nil {
		return counts, err
	}
	r, err := parseReplay(request)
	if err == nil && r.To != "" && p.Topics[r.To] == nil {
		if _, unknown := ns.storage.Topics.Resolve(r.To); unknown != nil {
			err = ns.storage.Topics.CheckNew(r.To)
		}
	}
	if err != nil {
		return counts, err
	}
	r.Progress, r.Missing = out.progress, out.notice
	switch {
	case request.Diff:
		counts, err = ns.engine.Diff(ctx, p, r, out.difference)
	case request.Apply:
		counts, err = ns.apply(ctx, p, r)
	default:
		if request.To == "" {
			r.Rows = out.rows
		}
		counts, err = ns.engine.Replay(ctx, p, r)
	}
	if errors.Is(err, log.ErrUnreachable) { // not api.Unavailable, as some rows may have been given
		return counts, err
	}
	if err == nil && request.YAML != "" {
		noteUnseenFields(p, request.Pipeline, out.notice)
	}
	return counts, Classify(err)
}

func (ns *Namespace) replayPlan(request api.Replay, notice func(string)) (p *plan.Plan, err error) {
	if request.YAML != "" {
		return ns.trialPlan(request, notice)
	}
	if len(request.Definition) > 0 {
		if p, err = ns.restore(storedPlan{Definition: request.Definition}); err != nil {
			return nil, api.Errorf(api.Invalid, "the process that has the store cannot run this file: %v", err)
		}
	} else if p, err = ns.Defined(); err != nil {
		return nil, err
	}
	if p == nil {
		return nil, MustKnow("pipeline", nil, request.Pipeline)
	}
	return p, MustKnow("pipeline", p.PipelineNames(), request.Pipeline)
}

func parseReplay(request api.Replay) (r engine.Replay, err error) {
	r = engine.Replay{
		Pipeline: request.Pipeline, To: request.To, Apply: request.Apply, Force: request.Force, Flush: request.Flush,
	}
	var fromErr, untilErr, toErr error
	if r.To != "" {
		toErr = checkTopicName(r.To)
	}
	r.From, fromErr = parseBound("from", request.From)
	r.Until, untilErr = parseBound("until", request.Until)
	hasRowOptions := r.To != "" || r.From != nil || r.Until != nil
	var mistake string
	switch {
	case fromErr != nil || untilErr != nil || toErr != nil:
		return r, errors.Join(fromErr, untilErr, toErr)
	case r.From != nil && r.Until != nil && *r.From >= *r.Until:
		mistake = "--from must come before --until"
	case request.Diff && (r.Apply || r.To != ""):
		mistake = "--diff changes nothing, so it cannot go with --apply or --to"
	case r.Apply && r.Flush:
		mistake = "--apply keeps the open windows for the live pipeline, so it cannot go with --flush"
	case r.Apply && hasRowOptions:
		mistake = "--apply reads all history and gives no rows, so it cannot go with --to, --from or --until"
	case r.Force && !r.Apply:
		mistake = "--force is for --apply"
	default:
		return r, nil
	}
	return r, api.Errorf(api.Invalid, "%s", mistake)
}

func parseBound(name, text string) (*event.Time, error) {
	if text == "" {
		return nil, nil
	}
	at, err := parseTime(text)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "--%s %q is not a time like 2026-03-04 or 2026-03-04T09:30:00Z", name, text)
	}
	return &at, nil
}

// apply makes p's definition of one pipeline the live one, and p the stored plan.
func (ns *Namespace) apply(ctx context.Context, p *plan.Plan, r engine.Replay) (status.Counts, error) {
	ns.changing.Lock()
	defer ns.changing.Unlock()
	if _, err := ns.checkRenames(ctx, p); err != nil { // p is stored whole, and commands run all of it
		return status.Counts{}, err
	}
	s, err := ns.readStored()
	if err != nil {
		return status.Counts{}, err
	}
	var counts status.Counts
	err = ns.changeInputs(p, r.Pipeline, func() (err error) {
		counts, err = ns.engine.Replay(ctx, p, r)
		return err
	})
	if err != nil {
		return counts, err
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.ownFile {
		// The engine has taken the topics that are new in p, and left the others as they were.
		next := *ns.plan
		next.Topics = maps.Clone(p.Topics)
		maps.Copy(next.Topics, ns.plan.Topics)
		ns.setPlan(&next)
	} else {
		ns.plan, ns.loaded = nil, false
	}
	s.Definition = p.Definition
	return counts, ns.writeStored(s)
}

// relay passes the results of a replay's goroutines to the caller, one call at a time.
type relay struct {
	mu           sync.Mutex
	to           api.ReplayHandler
	lastProgress time.Time
}

func (r *relay) rows(events []event.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.to.Rows(events)
}

func (r *relay) difference(d engine.Difference) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.to.Difference(api.Difference{
		Key: string(d.Key), Time: d.Time.UTC(), Live: asJSON(d.Live), Replayed: asJSON(d.Replayed),
	})
}

func (r *relay) notice(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.to.Notice(message)
}

func (r *relay) progress(done, total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.lastProgress) >= progressInterval {
		r.lastProgress = time.Now()
		r.to.Progress(api.Progress{Done: done, Total: total})
	}
}

// asJSON quotes a body that is not JSON.
func asJSON(body []byte) []byte {
	if _, err := event.Parse(body); body == nil || err == nil {
		return body
	}
	return json.AppendEscape(nil, string(body), 0)
}
