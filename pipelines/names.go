package pipelines

import (
	"regexp"
	"strings"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/settings"
	"github.com/weir/weir/pipelines/internal/tree"
)

// maxPartName leaves room for the topics that are named after a part.
const maxPartName = 200

var namespaceName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// checkName reports whether a name is valid, and says why not.
func (l *loader) checkName(role string, name *tree.Node, maxLength int) bool {
	switch text := name.Text; {
	case strings.Contains(text, ",") && role == "topic":
		l.report.Errorf(name.Place, "%s is read as one topic: write a list as [a, b]", name.Quote())
	case !plan.IsName(text):
		l.report.Errorf(name.Place, `%s is not a valid %s name: use the letters a to z, digits, ".", "_" and "-"`,
			name.Quote(), role)
	case len(text) > maxLength:
		l.report.Errorf(name.Place, "the %s name %s is longer than %d characters", role, name.Quote(), maxLength)
	case plan.IsReserved(text):
		l.report.Errorf(name.Place, "the %s name %s is reserved: names that start with %q are Weir's own",
			role, name.Quote(), log.InternalPrefix)
	default:
		return true
	}
	return false
}

type namedPart struct {
	role string
	name *tree.Node
}

// claimName reserves a part's name, and reports whether it is valid and was free.
func (l *loader) claimName(role string, name *tree.Node) bool {
	folded := strings.ToLower(name.Text)
	if other, taken := l.partNames[folded]; taken {
		l.report.Errorf(name.Place,
			"the %s %s has the name of the %s on line %d: "+
				"sources, pipelines, sinks and queues each need a name of their own",
			role, name.Quote(), other.role, other.name.Line)
		return false
	}
	l.partNames[folded] = namedPart{role, name}
	return l.checkName(role, name, maxPartName)
}

func (l *loader) loadNamespace(name settings.Word) {
	l.plan.Namespace = name.Text
	if !namespaceName.MatchString(name.Text) {
		l.report.Errorf(name.Place,
			`%s is not a valid namespace: `+
				`it is part of a host name, so use up to 63 lower-case letters, digits, "-" and "_"`, name.Quote())
	}
}
