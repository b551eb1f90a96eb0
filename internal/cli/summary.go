package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/status"
)

// summarize accounts for what a run did. ended says that it came to its end by itself.
func (r *runner) summarize(reports []node.Report, ended bool, took time.Duration) {
	if r.app.logFormat == "json" { // whatever reads stderr expects no prose
		r.logSummary(reports, ended, took)
		return
	}
	if ended && nothingNew(reports) {
		r.app.sayf("Nothing new to read: %s has taken all of it in an earlier run.", r.app.data)
		r.app.sayf("To start again, add --temp or remove that folder. To see a pipeline's rows again, use weir replay.")
		return
	}
	var notes []string
	lines := newTable(r.app.stderr)
	for _, report := range reports {
		prefix, flags := "", r.dataFlag()
		if len(reports) > 1 {
			prefix, flags = report.Namespace+"/", flags+" --namespace "+shellWord(report.Namespace)
		}
		for _, part := range report.Parts {
			lines.row(string(part.Role), prefix+part.Name, countsText(part.Role, part.Session))
			account := report.Accounts[part.Name]
			notes = append(notes, reasonsText(prefix+part.Name, "failed", part.Session.Failed, account.Failed)...)
			notes = append(notes, reasonsText(prefix+part.Name, "late", part.Session.Late, account.Late)...)
		}
		if topics := setAside(report.Parts); topics != nil {
			notes = append(notes, r.hint(topics, flags))
		}
	}
	_ = lines.Flush() // there is no one to tell that stderr has failed
	for _, note := range notes {
		r.app.sayf("%s", note)
	}
	outcome := "Stopped after"
	if ended {
		outcome = "Finished in"
	}
	r.app.sayf("%s %s.", outcome, took.Round(10*time.Millisecond))
}

func (r *runner) logSummary(reports []node.Report, ended bool, took time.Duration) {
	for _, report := range reports {
		for _, part := range report.Parts {
			logger := r.app.logger.With("namespace", report.Namespace, "role", part.Role, "part", part.Name)
			logger.Info("counted", "counts", part.Session)
			logReasons := func(as string, reasons []status.Reason) {
				for _, reason := range reasons {
					logger.Warn("set aside",
						"as", as, "events", reason.Count, "step", reason.Step, "reason", reason.Example)
				}
			}
			logReasons("failed", report.Accounts[part.Name].Failed)
			logReasons("late", report.Accounts[part.Name].Late)
		}
	}
	r.app.logger.Info("stopped", "finished", ended, "seconds", took.Seconds())
}

// reasonsText gives the lines on a part's late or failed events, of which there are total.
func reasonsText(part, as string, total int64, reasons []status.Reason) []string {
	if len(reasons) == 0 {
		return nil
	}
	lines := []string{fmt.Sprintf("The commonest reasons in %s.%s:", part, as)}
	width := len(humanize.Comma(total))
	for _, reason := range reasons {
		total -= reason.Count
		line := fmt.Sprintf("  %*s at %s: %s",
			width, humanize.Comma(reason.Count), placeText(reason.Step), reason.Example)
		lines = append(lines, printable(line))
	}
	if total > 0 {
		lines = append(lines, fmt.Sprintf("  %*s more", width, humanize.Comma(total)))
	}
	return lines
}

// placeText gives "step 2 (map)" for a numbered step, and the quoted key of any other place.
func placeText(step string) string {
	if strings.HasSuffix(step, ")") {
		return "step " + step
	}
	return strconv.Quote(step)
}

// nothingNew reports whether earlier runs have done all that there was to do.
func nothingNew(reports []node.Report) bool {
	earlier := false
	for _, report := range reports {
		for _, part := range report.Parts {
			if part.Session != (status.Counts{}) {
				return false
			}
			earlier = earlier || part.Total.Read > 0
		}
	}
	return earlier
}

// setAside lists the late and failed topics that the run has added to.
func setAside(parts []status.Part) (topics []string) {
	for _, part := range parts {
		if part.Session.Late > 0 {
			topics = append(topics, part.ID+".late")
		}
		if part.Session.Failed > 0 {
			topics = append(topics, part.ID+".failed")
		}
	}
	return topics
}

func (r *runner) hint(topics []string, flags string) string {
	how := "To see which and why"
	if r.temp {
		how += ", run without --temp, and then"
	}
	return fmt.Sprintf("Events were set aside in %s. %s: weir consume %s --meta%s",
		english.WordSeries(topics, "and"), how, topics[0], flags)
}

// dataFlag is what another command needs, to find this run's data.
func (r *runner) dataFlag() string {
	if r.temp || r.app.data == defaultData {
		return ""
	}
	return " --data " + shellWord(r.app.data)
}
