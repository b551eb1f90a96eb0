package cli

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/status"
)

// summarize accounts for what a run did. ended says that it came to its end by itself.
func (r *runner) summarize(reports []node.Report, ended bool, took time.Duration) {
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
			hints = append(hints, r.setAside(part.Session.Late, part.Name, "late", flags)...)
			hints = append(hints, r.setAside(part.Session.Failed, part.Name, "failed", flags)...)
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

// setAside says where a part's late or failed events are, if it has any.
func (r *runner) setAside(count int64, part, kind, flags string) []string {
	if count == 0 {
		return nil
	}
	topic, how := part+"."+kind, "To see which and why:"
	if r.temp {
		how = "To see which and why, run without --temp, and then:"
	}
	return []string{fmt.Sprintf("%s went to %s. %s weir consume %s --meta%s", counted(count, "event"), topic, how, shellWord(topic), flags)}
}

// dataFlag is what another command needs, to find this run's data.
func (r *runner) dataFlag() string {
	if r.temp || r.data == defaultData {
		return ""
	}
	return " --data " + shellWord(r.data)
}
