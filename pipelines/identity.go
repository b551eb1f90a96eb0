package pipelines

import (
	"cmp"
	"strings"

	"github.com/weir/weir/pipelines/internal/settings"
	"github.com/weir/weir/pipelines/internal/tree"
)

type identity struct {
	ID settings.Word `key:"id" doc:"The name under which the part's state is stored, and after which its late and failed topics are named. To rename a part, put its original name here. If absent, it is the part's name."`
}

// id gives the ID of the part that has this name.
func (s identity) id(name *tree.Node) *tree.Node { return cmp.Or(s.ID.Node, name) }

// claimPart reserves a part's name and ID, and gives the ID. It gives nil if either is invalid or taken.
func (l *loader) claimPart(role string, name *tree.Node, s identity) *tree.Node {
	id := s.id(name)
	if !l.claimName(role, name) || !l.checkName(role, id, maxPartName) {
		return nil
	}
	folded := strings.ToLower(id.Text)
	if other, taken := l.partIDs[folded]; taken {
		l.report.Errorf(id.Place,
			`the %s %s would be stored as %s, and so is the %s on line %d: give the newer of the two another "id"`,
			role, name.Quote(), id.Quote(), other.role, other.name.Line)
		return nil
	}
	l.partIDs[folded] = namedPart{role, name}
	return id
}

func (l *loader) loadRemoved(ids []settings.Word) {
	for _, id := range ids {
		if id.Node == nil || !l.checkName("part", id.Node, maxPartName) {
			continue
		}
		if part, present := l.partIDs[strings.ToLower(id.Text)]; present {
			l.report.Errorf(id.Place, `%s cannot be removed while it is the %s on line %d: take it out of one place`,
				id.Quote(), part.role, part.name.Line)
		}
		l.plan.Removed = append(l.plan.Removed, id.Text)
	}
}
