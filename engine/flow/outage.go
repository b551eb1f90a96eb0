package flow

// Outage is an error from the Write of a sink that has tried again by itself, and
// found its destination down. Weir stores the position of what was delivered, and
// opens the sink anew. A finite run ends, without waiting for further failures.
type Outage struct {
	Cause error
	// Undelivered has, for each lane with such events, the first that was neither delivered
	// nor rejected, and how many the Write had from there on. Reject none of those.
	Undelivered []Kept
}

func (o Outage) Error() string { return o.Cause.Error() }

func (o Outage) Unwrap() error { return o.Cause }
