package service

import (
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
)

// CheckMoved refuses the file of a new namespace if it looks like that of another with its namespace changed:
// it would read and deliver everything again. setting is the other's [DefinitionSetting], which may be nil.
func CheckMoved(p *plan.Plan, other string, setting []byte) error {
	if setting == nil {
		return nil
	}
	var was storedPlan
	if err := json.Unmarshal(setting, &was); err != nil {
		return err
	}
	now := storedOf(p)
	source, sink := firstShared(now.Sources, was.Sources), firstShared(now.Sinks, was.Sinks)
	if source == "" || sink == "" {
		return nil
	}
	return api.Errorf(api.Invalid, "namespace %[1]s is new, and has the source %[2]s and the sink %[3]s of namespace %[4]s. "+
		"It would read and deliver everything again.\n"+
		"  To go on, keep the old namespace:  namespace: %[4]s\n"+
		"  To start anew, use another data folder, or run the files of both namespaces together once.",
		p.Namespace, source, sink, other)
}

// firstShared names a connector that is in both lists, or gives "".
func firstShared(now, was []connector) string {
	for _, c := range now {
		same := func(old connector) bool { return old.id() == c.id() && old.Kind == c.Kind && old.Topic == c.Topic }
		if slices.ContainsFunc(was, same) {
			return c.Name
		}
	}
	return ""
}
