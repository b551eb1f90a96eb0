package engine

import (
	"context"
	"slices"

	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/chain"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/status"
)

// maxReasons is how many an account gives for a part's late events, and for its failed ones.
const maxReasons = 3

// baseline is where a part stood when this process first saw it.
type baseline struct {
	counts       status.Counts
	steps        []status.Step
	late, failed []log.Position // the ends of those topics; nil if there was none
}

func lateTopic(part string) string   { return part + ".late" }
func failedTopic(part string) string { return part + ".failed" }

// noteBaseline remembers that of each part that has none.
func (c *core) noteBaseline() error {
	parts, err := c.storedStatus()
	for _, part := range parts {
		if _, ok := c.baseline[part.ID]; !ok {
			c.baseline[part.ID] = baseline{
				counts: part.Total, steps: part.Steps,
				late: c.endOf(lateTopic(part.ID)), failed: c.endOf(failedTopic(part.ID)),
			}
		}
	}
	return err
}

func (c *core) endOf(topic string) []log.Position {
	if c.plan.Topics[topic] == nil {
		return nil
	}
	end, _ := log.Newest(c.env.Log, topic) // one that is yet to be made is read from its start
	return end
}

// Accounts has, by name, one for each of the parts that this process was to run.
//
// The reasons are read back from the late and failed topics. So they cost a running
// part nothing, count no event twice after a restore, and cover every process of a
// cluster. Once ctx is done, they are those of the events read so far.
func (c *core) Accounts(ctx context.Context, parts []status.Part) map[string]status.Account {
	c.mu.Lock()
	defer c.mu.Unlock()
	accounts := map[string]status.Account{}
	for _, part := range parts {
		if c.only == nil || slices.Contains(c.only, part.Name) {
			accounts[part.Name] = c.account(ctx, part)
		}
	}
	return accounts
}

func (c *core) account(ctx context.Context, part status.Part) status.Account {
	before, counts := c.baseline[part.ID], part.Session
	late := c.tally(ctx, lateTopic(part.ID), before.late, counts.Late)
	failed := c.tally(ctx, failedTopic(part.ID), before.failed, counts.Failed)
	account := status.Account{Late: late.Commonest(maxReasons), Failed: failed.Commonest(maxReasons)}
	switch part.Role {
	case status.Source:
		account.AllSetAside = counts.Skipped > 0 && counts.Written == 0
	case status.Sink:
		account.AllSetAside = counts.Failed > 0 && counts.Written == 0
	case status.Pipeline:
		p, err := findPipeline(c.plan, part.Name)
		if err != nil || counts.Late+counts.Failed == 0 {
			break
		}
		setAside := func(step string) int64 { return late.BySteps[step] + failed.BySteps[step] }
		account.AllSetAside = allSetAside(p, counts, stepsSince(before.steps, part.Steps), setAside)
	}
	return account
}

func (c *core) tally(ctx context.Context, topic string, from []log.Position, count int64) *aside.Tally {
	tally := aside.NewTally()
	if count == 0 {
		return tally
	}
	var err error
	if from == nil {
		from, err = log.Oldest(c.env.Log, topic)
	}
	if err == nil {
		err = tally.Read(ctx, c.env.Log, from)
	}
	if err != nil && ctx.Err() == nil {
		c.env.Logger.Warn("cannot read why events were set aside", "topic", topic, "cause", err)
	}
	return tally
}

// stepsSince takes off the steps' counts what they were before.
func stepsSince(before, now []status.Step) []status.Step {
	steps := slices.Clone(now)
	for i := range min(len(before), len(steps)) {
		if steps[i].Name == before[i].Name && steps[i].In >= before[i].In {
			steps[i].In -= before[i].In
			steps[i].Out -= before[i].Out
		}
	}
	return steps
}

// allSetAside follows a pipeline's rows through its steps, and reports whether none was written, dropped on
// purpose or kept in state. Totals cannot tell, as steps split and merge rows, and a looked-up topic counts as read.
func allSetAside(p *plan.Pipeline, counts status.Counts, steps []status.Step, setAside func(step string) int64) bool {
	taken := func(i int) int64 { return steps[i].In - setAside(chain.Label(p.Steps[i])) }
	joinsRowsAfter := func(first int) bool {
		for i := first + 1; i < len(steps); i++ {
			if side := p.Steps[i].Side; side != nil && !side.Table && taken(i) > 0 {
				return true
			}
		}
		return false
	}
	lost := setAside(task.TimeStep)
	reaching := counts.Read - lost
	for i, step := range p.Steps {
		looksUp := step.Side != nil && step.Side.Table // its count of rows in includes those of its table
		remembers := step.State != "" || step.InTimeOrder
		reaching = steps[i].Out
		if steps[i].In == 0 && lost == 0 {
			continue // a flush or a redrive may still bring rows to later steps
		}
		lost += setAside(chain.Label(step))
		switch {
		case taken(i) <= 0, looksUp && reaching == 0:
			return lost > 0 && !joinsRowsAfter(i)
		case looksUp:
		case remembers && (reaching == 0 || steps[i].Waiting > 0):
			return false
		case !remembers && reaching < taken(i):
			return false
		}
	}
	lostAtEnd := setAside(chain.OutputStep)
	return counts.Written == 0 && lost+lostAtEnd > 0 && lostAtEnd >= reaching
}
