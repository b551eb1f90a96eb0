package operators

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/expiry"
	"github.com/weir/weir/operators/internal/pack"
)

func scanStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "scan",
		Doc: "Sets fields from an event and the one before it in its group, in time order.\n" +
			"\n" +
			"It works like `set`, with two more names. `$prev` is the group's previous event as it reached this\n" +
			"step, and `$state` holds the values that this step gave that event. Both are nil for a group's first\n" +
			"event, and again after the pipeline's `forget` has dropped the group. An event that fails changes neither.\n" +
			"\n" +
			"Events wait until the clock reaches them; one from before its partition's clock is late.",
		Example: `- group: meter
- scan:
    used: reading - $prev.reading
    total: ($state.total ?? 0) + (used ?? 0)`,
	}, buildScan)
}

// scanPlan is a checked scan. It remembers only what its expressions read.
type scanPlan struct {
	layout      *event.Layout
	group       flow.Group
	assignments []assignment
	readsPrev   bool
	remembered  []int // the assignments read through $state, sorted by name
	forget      time.Duration
	shown       [2]*event.Field // for Inspect
}

const (
	// maxScanState is low because each event copies it, so a state that keeps growing costs the square of its size.
	maxScanState = 1 << 20
	// smallState is a size up to which no limit can be passed, not even that on nesting, so no check is needed.
	smallState = 1 << 10
)

func checkState(state event.Value) error {
	if state.Size() > maxScanState {
		return fmt.Errorf("$state would have %d bytes, and the limit is %d MB", state.Size(), maxScanState>>20)
	}
	if _, err := event.Parse(state.AppendJSON(nil)); err != nil {
		return fmt.Errorf("$state cannot be kept: %w", err)
	}
	return nil
}

// stateUse matches $state, with the member that follows it if one does.
var stateUse = regexp.MustCompile(`\$state\b(?:\??\.([\pL\pN_]+))?`)

func buildScan(formulas flow.Formulas, b flow.Builder) flow.Stage {
	p := scanPlan{layout: b.Layout(), group: flow.TakeGroup(b), forget: b.Forget()}
	p.shown = [...]*event.Field{p.layout.Field("$prev"), p.layout.Field("$state")}
	p.assignments = compileAssignments(b, "scan", formulas, "$prev", "$state")
	read := map[string]bool{} // members of $state; "" stands for all
	for i, a := range p.assignments {
		text := exprText(a.expr)
		p.readsPrev = p.readsPrev || strings.Contains(text, "$prev")
		for _, use := range stateUse.FindAllStringSubmatch(text, -1) {
			name := use[1]
			read[name] = true
			if name != "" && !slices.ContainsFunc(formulas, func(f flow.NamedFormula) bool { return f.Name == name }) {
				b.Warnf(formulas[i].Name,
					`$state.%s is always nil, since this "scan" does not set %q: `+
						`for a field of the previous event, write $prev.%s`, name, name, name)
			}
		}
	}
	for i, f := range formulas {
		if read[f.Name] || read[""] {
			p.remembered = append(p.remembered, i)
		}
	}
	slices.SortFunc(p.remembered, func(i, j int) int { return strings.Compare(formulas[i].Name, formulas[j].Name) })
	return flow.Stage{
		State:       p.String(),
		InTimeOrder: true,
		Spread:      p.group.Spread(),
		Open:        func(env flow.Env) flow.Operator { return openScanner(p, env) },
	}
}

func (p scanPlan) String() string {
	var kept []string
	if p.readsPrev {
		kept = append(kept, "the previous event")
	}
	for _, i := range p.remembered {
		kept = append(kept, p.assignments[i].field.Name()+" = "+exprText(p.assignments[i].expr))
	}
	if kept == nil {
		kept = []string{"nothing"}
	}
	return fmt.Sprintf("scan by %s, remembering %s", keyExprs(p.group.Exprs), strings.Join(kept, " and "))
}

type scanner struct {
	plan    scanPlan
	env     flow.Env
	table   flow.Table
	expirer *expiry.Expirer
	emitted *expiry.Emitted

	edited  *event.Row // so that a failure halfway leaves the row as it came
	vars    [2]event.Value
	values  []event.Value
	members []event.Member
	key     []byte
}

func openScanner(p scanPlan, env flow.Env) *scanner {
	s := &scanner{plan: p, env: env, edited: p.layout.NewRow(), values: make([]event.Value, len(p.assignments))}
	s.table = env.Table("groups", func() flow.Cell { return new(scanCell) })
	s.expirer = expiry.Watch(env, flow.OnClock, p.forget, s.table, s.table.Delete)
	s.emitted = expiry.TrackEmitted(env, 0)
	return s
}

// Late implements [flow.Judge].
func (s *scanner) Late(row *event.Row, _ bool) bool {
	key, err := s.plan.group.AppendKey(s.key[:0], row)
	return err == nil && row.Time < s.emitted.Until(key)
}

func (s *scanner) Process(row *event.Row) (err error) {
	if err := row.Check(); err != nil {
		return err
	}
	if s.key, err = s.plan.group.AppendKey(s.key[:0], row); err != nil {
		return err
	}
	var prev event.Value
	if s.plan.readsPrev {
		if prev, err = row.Value(); err != nil {
			return err
		}
	}
	s.vars = [2]event.Value{}
	if cell, ok := s.table.Get(s.key).(*scanCell); ok && !s.expirer.Expired(&cell.TTL, row.Time) {
		s.vars = [2]event.Value{cell.prev, cell.state}
	}
	s.edited.CopyFrom(row)
	s.edited.Vars = s.vars[:]
	size := 0
	for i, a := range s.plan.assignments {
		if s.values[i], err = a.eval(s.edited, &size); err != nil {
			return err
		}
		s.edited.Set(a.field, s.values[i])
	}
	state := s.state()
	if state.Size() > smallState {
		if err := checkState(state); err != nil {
			return err
		}
	}
	edited, made := s.table.Edit(s.key)
	cell := edited.(*scanCell)
	cell.prev, cell.state = prev.Clone(), state
	s.expirer.Renew(&cell.TTL, made, row.Time, s.key)
	s.emitted.NoteIfSilent(s.key, row.Time)
	s.env.Emit(s.edited)
	return nil
}

// state makes the next event's $state from the values just computed.
func (s *scanner) state() event.Value {
	if len(s.plan.remembered) == 0 {
		return event.Value{}
	}
	s.members = s.members[:0]
	for _, i := range s.plan.remembered {
		s.members = append(s.members, event.Member{Name: s.plan.assignments[i].field.Name(), Value: s.values[i]})
	}
	return event.Object(s.members...)
}

func (s *scanner) Inspect(yield func(*event.Row) bool) {
	row := s.plan.layout.NewRow()
	s.table.Each(func(key []byte, c flow.Cell) bool {
		cell := c.(*scanCell)
		s.plan.group.Start(row, cell.Touched, key)
		if s.plan.readsPrev {
			row.Set(s.plan.shown[0], cell.prev)
		}
		if len(s.plan.remembered) > 0 {
			row.Set(s.plan.shown[1], cell.state)
		}
		return yield(row)
	})
}

type scanCell struct {
	expiry.TTL
	prev, state event.Value
}

func (c *scanCell) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	c.PackTTL(&w)
	w.Value(c.prev)
	w.Value(c.state)
	return w, nil
}

func (c *scanCell) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	c.UnpackTTL(r)
	c.prev, c.state = r.Value(), r.Value()
	return r.Done()
}
