package operators

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

func detectStep() flow.Part {
	return flow.NewStep(flow.Spec{
		Name: "detect",
		Doc: "Finds sequences of events in each group, and emits one row for each.\n" +
			"\n" +
			"Events are taken in time order. Each one that fits the first stage of `pattern` starts a partial\n" +
			"match, called a candidate. That waits for the later stages one by one, and ignores events that do\n" +
			"not fit. When a candidate completes (the oldest, if several do at once), it is emitted and the\n" +
			"group's other candidates are dropped, so no event is in two rows.\n" +
			"\n" +
			"The row has the time of completion. It holds the group's fields and each stage's event under the\n" +
			"stage's name: an array where `times` is given, and nothing for an `absent` stage.\n" +
			"\n" +
			"Every stage needs a deadline: its own `within` or the step's. Where both apply the earlier one counts,\n" +
			"and an event exactly at the deadline is in time. A flush completes the candidates that wait only for\n" +
			"an absence.\n" +
			"\n" +
			"An event that would start a candidate past the group's [limit](limits.md) fails.\n" +
			"A `when` is evaluated once for an event, however many candidates wait. But one that reads an earlier\n" +
			"stage is evaluated for each of them, which is slower.",
		Example: `- group: patient
- detect:
    within: 1h
    pattern:
      - {name: high, when: pulse > 120, times: 3, strict: true}
      - {name: seen, when: acknowledged, within: 5m, absent: true}`,
	}, buildDetect)
}

const (
	maxCandidates = 100_000 // in one group
	maxStages     = 100
)

type detectSettings struct {
	Within  *time.Duration  `key:"within" doc:"The longest time from a sequence's first event to its completion."`
	Pattern []stageSettings `key:"pattern" required:"true" doc:"The stages, in order; at most 100."`
}

type stageSettings struct {
	Name   string         `key:"name" doc:"The field that takes the stage's event, in the row and in the when of later stages. An absent stage needs none."`
	When   flow.Formula   `key:"when" doc:"The condition that an event must meet. Without it, every event fits."`
	Times  *int           `key:"times" min:"1" max:"1000" doc:"How many events must fit. The stage's name then holds an array."`
	Within *time.Duration `key:"within" doc:"The longest time from the previous stage's last event to this stage's last. For the first stage it counts from its own first event."`
	Strict bool           `key:"strict" doc:"An event that does not fit ends the candidate."`
	Absent bool           `key:"absent" doc:"For the last stage: an event that fits ends the candidate, which completes if none has come when the time is up."`
}

// pattern is a checked detect step.
type pattern struct {
	layout     *event.Layout
	group      flow.Group
	within     reach
	stages     []patternStage
	candidates *event.Field // for Inspect
	forget     time.Duration
}

type patternStage struct {
	field          *event.Field
	when           flow.Expr // nil fits every event
	reads          []int     // the earlier stages that when may read
	from, to       int       // the places of its events among a candidate's
	within         reach
	array          bool
	strict, absent bool
}

func buildDetect(s detectSettings, b flow.Builder) flow.Stage {
	p := pattern{layout: b.Layout(), group: flow.TakeGroup(b), within: reachOrBoundless(s.Within), forget: b.Forget()}
	if len(s.Pattern) > maxStages {
		b.Errorf("pattern", `"pattern" has %d stages: the limit is %d, and "times" repeats a stage`,
			len(s.Pattern), maxStages)
		s.Pattern = nil
	}
	p.candidates = p.layout.Field("$candidates")
	var names []string
	taken := 0
	for i, settings := range s.Pattern {
		s.checkStage(b, i, p.group)
		stage := patternStage{
			field: p.layout.Field(settings.Name), when: b.Expr(settings.When),
			from: taken, to: taken + 1, within: reachOrBoundless(settings.Within),
			array: settings.Times != nil, strict: settings.Strict, absent: settings.Absent,
		}
		if stage.array {
			stage.to = taken + *settings.Times
		}
		for _, later := range s.Pattern[i+1:] {
			if later.Name != "" && strings.Contains(" "+exprText(stage.when), " "+later.Name+".") {
				b.Warnf(fmt.Sprintf("pattern.%d.when", i),
					`%q is a field of the event here, since "when" sees only earlier stages: `+
						`move the comparison to the stage %[1]q`, later.Name)
			}
		}
		stage.reads = mentioned(exprText(stage.when), names)
		p.stages = append(p.stages, stage)
		names = append(names, settings.Name)
		taken = stage.to
	}
	return flow.Stage{
		State:       p.String(),
		InTimeOrder: true,
		Note:        sequences{},
		Spread:      p.group.Spread(),
		Open:        func(env flow.Env) flow.Operator { return openDetector(p, env) },
	}
}

func (s detectSettings) checkStage(b flow.Builder, i int, group flow.Group) {
	stage, place := s.Pattern[i], fmt.Sprintf("pattern.%d", i)
	switch name := stage.Name; {
	case stage.Absent:
	case name == "":
		b.Errorf(place, `this stage needs a "name", under which the row will hold its event`)
	case slices.ContainsFunc(s.Pattern[:i], func(other stageSettings) bool { return other.Name == name }):
		b.Errorf(place+".name", `two stages are named %q: rename one, or use "times" to repeat a stage`, name)
	case slices.Contains(group.Fields, b.Layout().Field(name)):
		b.Errorf(place+".name", `%q names both a stage and a field of the group: rename the stage`, name)
	}
	switch {
	case !stage.Absent:
	case i == 0:
		b.Errorf(place+".absent",
			`the first stage cannot be "absent": put before it a stage for the event after which the silence starts`)
	case i < len(s.Pattern)-1:
		b.Errorf(place+".absent",
			`only the last stage can be "absent": move it there, or split the pattern into two "detect" steps`)
	case stage.Times != nil:
		b.Errorf(place+".times", `an "absent" stage ends at the first event that fits: remove "times"`)
	}
	repeats := stage.Times != nil && *stage.Times > 1
	bounded := s.Within != nil || stage.Within != nil
	switch {
	case !bounded && (i > 0 || len(s.Pattern) == 1):
		b.Errorf(place, `this stage could wait for ever: give it or the "detect" step a bound, such as "within: 1h"`)
	case !bounded && repeats:
		b.Warnf(place,
			`the events of this stage may lie any time apart: `+
				`give it or the "detect" step a bound, such as "within: 1h"`)
	case i == 0 && stage.Within != nil && !repeats && len(s.Pattern) > 1:
		b.Warnf(place+".within",
			`"within" has no effect on a first stage of one event: put it on the next stage, or on the step`)
	}
}

func reachOrBoundless(d *time.Duration) reach {
	if d == nil {
		return boundless
	}
	return reach(*d)
}

// mentioned gives the indexes of the names that occur as words in an expression. It may give
// too many, as for a name that is only a member or quoted text. That costs speed and nothing else.
func mentioned(text string, names []string) (indexes []int) {
	words := strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, name := range names {
		if slices.Contains(words, name) || strings.Contains(text, strconv.Quote(name)) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// String leaves out the stages' names: candidates hold their events by position.
func (p pattern) String() string {
	stages := make([]string, len(p.stages))
	for i, stage := range p.stages {
		text := "any event"
		if stage.when != nil {
			text = stage.when.String()
		}
		if stage.absent {
			text = "no " + strings.TrimPrefix(text, "any ")
		}
		if times := stage.to - stage.from; times > 1 {
			text += fmt.Sprintf(" %d times", times)
		}
		if stage.strict {
			text += " strictly"
		}
		stages[i] = text + boundText(stage.within)
	}
	return fmt.Sprintf("detect by %s%s: %s", keyExprs(p.group.Exprs), boundText(p.within), strings.Join(stages, ", then "))
}

func boundText(within reach) string {
	if within == boundless {
		return ""
	}
	return " within " + within.String()
}
