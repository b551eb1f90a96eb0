package flow

// Rewinder is an [Outlet] that can give events again, to a sink whose destination
// has lost some that it had confirmed. The outlet of a running Weir is one.
type Rewinder interface {
	// Rewind has a lane go on from an earlier position. Call it only during Open.
	Rewind(Position) error
}
