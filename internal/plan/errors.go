package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/spelling"
)

// ErrNoPart starts the message for a name that the plan does not have.
var ErrNoPart = errors.New("there is no")

// MustKnow refuses the first of names that is not known, and says what might be meant.
func MustKnow(kind string, known []string, names ...string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%w %s %q%s", ErrNoPart, kind, name, spelling.Suggest(name, known))
		}
	}
	return nil
}
