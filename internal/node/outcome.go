package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/internal/status"
)

// accountTimeout is how long a run that was told to stop may read why events were set aside.
const accountTimeout = time.Second

// lastReports is Reports with the reasons why events were set aside, for a run whose parts have stopped.
func (r *Run) lastReports(ctx context.Context) ([]Report, error) {
	reading, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(accountTimeout, cancel) })()
	reports, err := r.Reports()
	for i := range reports {
		reports[i].Accounts = r.node.hosted[i].engine.Accounts(reading, reports[i].Parts)
	}
	return reports, err
}

// CheckReports gives an error if a run that came to its end has lost events: a part set aside all that it
// read, or events expired unread.
func CheckReports(reports []Report) error {
	var faults []error
	for _, report := range reports {
		for _, part := range report.Parts {
			account, ranHere := report.Accounts[part.Name]
			name := part.Name
			if len(reports) > 1 {
				name = report.Namespace + "/" + name
			}
			if account.AllSetAside {
				faults = append(faults, allSetAside(part.Role, name))
			}
			if expired := part.Session.Expired; ranHere && expired > 0 {
				faults = append(faults, fmt.Errorf("%s expired before %s %s could read them",
					english.Plural(int(expired), "event", ""), part.Role, name))
			}
		}
	}
	return errors.Join(faults...)
}

func allSetAside(role status.Role, name string) error {
	if role == status.Source {
		return fmt.Errorf("source %s skipped all that it read", name)
	}
	return fmt.Errorf("%s %s set aside all that it read", role, name)
}
