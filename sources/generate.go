package sources

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/wake"
)

const (
	endlessRate   = 10                    // events a second, when neither rate nor count is given
	generateBatch = 1 << 20               // bytes in one commit
	generateTick  = 10 * time.Millisecond // the shortest wait between commits, when paced
)

type generateSettings struct {
	Rate   *float64      `key:"rate" doc:"Events a second. When absent: as fast as possible if there is a count, else 10."`
	Count  *int64        `key:"count" min:"0" doc:"How many events to make, over all runs. When absent, the source never ends."`
	Seed   int64         `key:"seed" doc:"Picks the numbers that random() gives."`
	Fields flow.Formulas `key:"fields" required:"true" doc:"The event's fields, top to bottom, each seeing those above it."`
}

func generate() flow.Part {
	return flow.NewSource(flow.Spec{
		Name: "generate",
		Doc: "Makes up events from expressions.\n\n" +
			"`$n` is the event's number, from 0, and `now()` is the present. `random()` depends only on `seed`, `$n` " +
			"and its place in the file, so the same file gives the same events.\n\n" +
			"Each `$n` is delivered **exactly once**: a later run goes on with the next.",
		Example: "generate:\n  rate: 100\n  fields:\n    truck: $n % 20\n    speed: round(60 + 50 * random(), 1)\n" +
			"    speeding: speed > 100\n    at: now()",
	}, func(s generateSettings, c flow.Checker) flow.Source {
		g := &generator{count: math.MaxInt64, finite: s.Count != nil, seed: s.Seed, layout: c.Layout()}
		if g.finite {
			g.count = *s.Count
		} else {
			g.rate = endlessRate
		}
		if s.Rate != nil {
			g.rate = *s.Rate
			if !(g.rate > 0) {
				c.Errorf("rate", `"rate" must be above 0; with a count, leave it out to go as fast as possible`)
			}
		}
		for _, f := range s.Fields {
			g.exprs = append(g.exprs, c.Expr(f.Formula, "$n"))
			g.fields = append(g.fields, g.layout.Field(f.Name))
		}
		return g
	})
}

// generator's cursor is the next $n, in decimal.
type generator struct {
	rate   float64 // 0 for as fast as possible
	count  int64
	finite bool
	seed   int64
	layout *event.Layout
	fields []*event.Field
	exprs  []flow.Expr
}

func (g *generator) Finite() bool { return g.finite }
func (g *generator) Piped() bool  { return g.rate > 0 }

func (g *generator) Run(ctx context.Context, feed flow.Feed) (err error) {
	var first int64
	if cursor := feed.Cursor(); len(cursor) > 0 {
		if first, err = strconv.ParseInt(string(cursor), 10, 64); err != nil {
			return errors.New("the stored position is from another kind of source: give this source a new name")
		}
	}
	start, row := time.Now(), g.layout.NewRow()
	for n := first; n < g.count; {
		due := g.count
		if g.rate > 0 {
			if elapsed := time.Since(start).Seconds() * g.rate; elapsed < float64(g.count-first) {
				due = min(due, first+int64(elapsed)+1)
			}
		}
		if n < due {
			n = g.add(feed, row, n, due)
			if err := feed.Commit(strconv.AppendInt(nil, n, 10)); err != nil {
				return err
			}
			if g.finite {
				feed.Progress(n, g.count)
			}
		}
		var wait time.Duration
		if n == due && n < g.count {
			seconds := float64(n-first)/g.rate - time.Since(start).Seconds()
			wait = max(generateTick, time.Duration(min(seconds, time.Hour.Seconds())*float64(time.Second)))
		}
		if err := wake.After(ctx, wait); err != nil {
			return err
		}
	}
	return nil
}

// add makes the events from n on, until end or a full batch, and returns the next n.
func (g *generator) add(feed flow.Feed, row *event.Row, n, end int64) int64 {
	var bodies []byte
	var scratch event.Event
	vars := make([]event.Value, 1)
	// Far-apart starting points keep one seed's events from being another's, shifted.
	origin := rand.NewPCG(uint64(g.seed), 0).Uint64()
	for size := 0; n < end && size < generateBatch; n++ {
		now := event.TimeOf(time.Now())
		scratch = event.Event{Seq: origin + uint64(n), Offset: n, Time: now, Arrived: now}
		vars[0] = event.Int(n)
		row.Start(now)
		row.Event, row.Vars = &scratch, vars
		err := g.fill(row)
		at := len(bodies)
		bodies = row.AppendBody(bodies)
		size += len(bodies) - at
		if err == nil && len(bodies)-at > feed.MaxSize() {
			err = fmt.Errorf("it is longer than the topic's max_size of %d bytes", feed.MaxSize())
		}
		if err != nil {
			feed.Skip(fmt.Sprintf("$n = %d", n), err)
			continue
		}
		feed.Add(event.Event{Body: bodies[at:len(bodies):len(bodies)]})
	}
	return n
}

func (g *generator) fill(row *event.Row) error {
	for i, expr := range g.exprs {
		value, err := expr.Eval(row)
		if err != nil {
			return fmt.Errorf("field %q: %w", g.fields[i].Name(), err)
		}
		row.Set(g.fields[i], value)
	}
	return nil
}
