package operators

import (
	"fmt"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func joinStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "join",
		Doc: "Pairs each event with the events of another topic that match it and lie near it in time.\n" +
			"\n" +
			"Each pair gives one row: this event, with the other under `as`. The row keeps this event's time,\n" +
			"key and headers. For an event at time `t`, the other's time must lie in `[t - before, t + after]`,\n" +
			"both ends included.\n" +
			"\n" +
			"`match` needs at least one `==` between the two sides, joined to the rest by `&&`. The values in those\n" +
			"equalities are the join key. An event with nil in its key matches nothing. A number matches its own\n" +
			"digits as text, so `7` finds `\"7\"`, but not `\"007\"`.\n" +
			"\n" +
			"If `match` cannot be computed for a pair, the later of its two events fails. To keep less state, add\n" +
			"a term to `match` that reads only the other topic's event: those for which it is false are not kept.\n" +
			"\n" +
			"Both topics are taken in time order, so the join waits for the slower clock, and an event of either\n" +
			"topic from before its partition's clock is late. For the steps that follow, the clock lags by\n" +
			"the `after` duration.\n" +
			"\n" +
			"With `forever`, events are kept until the pipeline's `forget` drops their key, and a later window\n" +
			"waits for the oldest event that is kept.",
		Example: `- join:
    topic: payments
    as: payment
    match: id == payment.order_id
    after: 15m
    optional: true
- filter: payment == nil`,
	}, buildJoin)
}

type joinSettings struct {
	Topic    string         `key:"topic" required:"true" doc:"The other topic."`
	As       string         `key:"as" required:"true" doc:"The field that takes the other event, in the row and in match."`
	Match    flow.Formula   `key:"match" required:"true" doc:"The condition that a pair must meet."`
	Within   *time.Duration `key:"within" enum:"forever" doc:"How far apart the two times may be, either way."`
	Before   *time.Duration `key:"before" enum:"forever" doc:"How much earlier the other event may be. If absent: within, or else 0s."`
	After    *time.Duration `key:"after" enum:"forever" doc:"How much later the other event may be. If absent: within, or else 0s."`
	Optional bool           `key:"optional" doc:"An event with no match gives one row with null, once no match can come or at a flush."`
}

// joinPlan is a checked join. "Ours" is the pipeline's own side, and "theirs" the other topic.
type joinPlan struct {
	layout        *event.Layout
	as            *event.Field
	match         []flow.Expr // the whole condition, as its one term
	ours, theirs  keyExprs    // each side's join key
	demands, rest []flow.Expr // the other terms: those that read only their event, and those that read the pair
	before, after reach
	optional      bool
	forget        time.Duration
}

func buildJoin(s joinSettings, b flow.Builder) flow.Stage {
	p := joinPlan{layout: b.Layout(), as: asField(b, s.As), match: []flow.Expr{b.Expr(s.Match)}, optional: s.Optional}
	p.before, p.after = s.reaches(b)
	if p.before == boundless || p.after == boundless {
		p.forget = b.Forget()
		if s.Optional {
			b.Errorf("optional",
				`an "optional" join cannot say "forever": give it a bound such as "within: 1h", or use "lookup"`)
		}
	}
	text := exprText(p.match[0])
	compiled := text != "" && text != "?" // an expression that did not compile shows as "?", and has been reported
	if compiled && s.As != "" {
		terms := b.Pairing(s.Match, s.As)
		p.ours, p.theirs = terms.Ours, terms.Theirs
		p.demands, p.rest = terms.Demands, terms.Rest
		if len(p.ours) == 0 {
			b.Errorf("match",
				`"match" needs an equality between this event and %q, as in "id == %s.id", joined to the rest by &&`,
				s.As, s.As)
		}
	}
	kind := "join"
	if s.Optional {
		kind = "optional join"
	}
	state := fmt.Sprintf("%s with topic %q on %s == %s, %s before and %s after",
		kind, s.Topic, p.ours, p.theirs, p.before, p.after)
	return flow.Stage{
		State:       state,
		InTimeOrder: true,
		Splits:      true,
		Side:        &flow.Side{Topic: s.Topic, Skips: p.skips},
		Spread:      &flow.Spread{By: p.ours, SideKey: p.theirSpreadKey},
		Open:        func(env flow.Env) flow.Operator { return openJoiner(p, env) },
	}
}

// skips reports whether an event of the other topic can match nothing.
func (p *joinPlan) skips(row *event.Row) bool {
	wanted, err := allHold(p.demands, row)
	return !wanted && err == nil
}

func allHold(terms []flow.Expr, row *event.Row) (bool, error) {
	for _, term := range terms {
		if holds, err := term.Holds(row); !holds {
			return false, err
		}
	}
	return true, nil
}

func (p *joinPlan) theirSpreadKey(key []byte, row *event.Row) ([]byte, error) {
	key, _, err := p.theirs.appendKey(key, row)
	return key, err
}

func (s joinSettings) reaches(b flow.Builder) (before, after reach) {
	switch {
	case s.Within == nil && s.Before == nil && s.After == nil:
		b.Errorf("", `"join" needs a bound in time: add "within: 1h", "before" and "after", or "within: forever"`)
	case s.Within != nil && s.Before != nil && s.After != nil:
		b.Errorf("within", `"within" has no effect beside both "before" and "after": remove it`)
	}
	orWithin := func(own *time.Duration) reach {
		switch {
		case own != nil:
			return reach(*own)
		case s.Within != nil:
			return reach(*s.Within)
		}
		return 0
	}
	return orWithin(s.Before), orWithin(s.After)
}
