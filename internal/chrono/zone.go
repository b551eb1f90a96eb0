package chrono

import (
	"time"
	_ "time/tzdata" // zones must work on a machine that has none installed
)

// ZoneHint follows the report of a zone that is unknown.
const ZoneHint = "use a name like Europe/Copenhagen, America/New_York or UTC"

// Zone finds a time zone by name, and else gives UTC and false. It refuses the
// machine's own zone, which a replay elsewhere would not share.
func Zone(name string) (zone *time.Location, ok bool) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return time.UTC, false
	}
	return zone, true
}
