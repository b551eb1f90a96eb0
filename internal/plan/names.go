package plan

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/log"
)

// MaxTopicName is the length of the longest topic name, as in Kafka.
const MaxTopicName = 249

var nameCharacters = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// IsName reports whether text can stand in a URL, a Kafka request and a metric's label.
func IsName(text string) bool { return nameCharacters.MatchString(text) && text != "." && text != ".." }

// IsReserved reports whether a name, or a topic named after it, would be one of Weir's own.
func IsReserved(name string) bool {
	return strings.HasPrefix(strings.ToLower(name)+".", log.InternalPrefix)
}

// CheckTopicName applies a file's rule for topic names to one that comes from elsewhere.
func CheckTopicName(name string) error {
	switch {
	case len(name) > MaxTopicName || !IsName(name):
		return fmt.Errorf(
			`%.300q is not a valid topic name: use up to %d of the letters a to z, digits, ".", "_" and "-"`,
			name, MaxTopicName)
	case IsReserved(name):
		return fmt.Errorf("topic names that start with %q are Weir's own", log.InternalPrefix)
	}
	return nil
}
