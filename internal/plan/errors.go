package plan

import "errors"

// ErrNoPart starts the message for a name that the plan does not have.
var ErrNoPart = errors.New("there is no")
