package cli

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/status"
)

// summarize accounts for what a run did. ended says that it came to its end by itself.
func (r *runner) summarize(reports []node.Report, ended bool, took time.Duration) {
	if r.logFormat == "json" { // whatever reads stderr expects no prose
		for _, report := range reports {
			for _, part := range report.Parts {
				r.logger.Info("counted", "namespace", report.Namespace, "role", part.Role, "part", part.Name, "counts", part.Session)
			}
		}
		r.logger.Info("stopped", "finished", ended, "seconds", took.Seconds())
		return
	}
	if ended && nothingNew(reports) {
		r.sayf("Nothing new to read: %s has taken all of it in an earlier run.", r.data)
		r.sayf("To start again, add --temp or remove that folder. To see a pipeline's rows again, use weir replay.")
		return
	}
	var hints []string
	lines := newTable(r.stderr)
	for _, report := range reports {
		prefix, flags := "", r.dataFlag()
		if len(reports) > 1 {
			prefix, flags = report.Namespace+"/", flags+" --namespace "+shellWord(report.Namespace)
		}
		for _, part := range report.Parts {
			lines.row(string(part.Role), prefix+part.Name, countsText(part.Role, part.Session))
		}
		if topics := setAside(report.Parts); topics != nil {
			hints = append(hints, r.hint(topics, flags))
		}
	}
	_ = lines.Flush() // there is no one to tell that stderr has failed
	for _, hint := range hints {
		r.sayf("%s", hint)
	}
	outcome := "Stopped after"
	if ended {
		outcome = "Finished in"
	}
	r.sayf("%s %s.", outcome, took.Round(10*time.Millisecond))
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
			topics = append(topics, part.Name+".late")
		}
		if part.Session.Failed > 0 {
			topics = append(topics, part.Name+".failed")
		}
	}
	return topics
}

func (r *runner) hint(topics []string, flags string) string {
	how := "To see which and why"
	if r.temp {
		how += ", run without --temp, and then"
	}
	return fmt.Sprintf("Events were set aside in %s. %s: weir consume %s --meta%s", english.WordSeries(topics, "and"), how, topics[0], flags)
}

// dataFlag is what another command needs, to find this run's data.
func (r *runner) dataFlag() string {
	if r.temp || r.data == defaultData {
		return ""
	}
	return " --data " + shellWord(r.data)
}
