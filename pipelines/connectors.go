package pipelines

import (
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/secret"
	"github.com/weir/weir/pipelines/internal/settings"
)

func (l *loader) loadSources(sources settings.Named[sourceSettings]) {
	for _, declared := range sources {
		s := declared.Value
		to := l.writtenTopic(s.To)
		source, secrets := buildConnector(l.newScope(), l.sources, s.Kind)
		l.plan.Sources = append(l.plan.Sources, &plan.Source{
			Name:       declared.Key.Text,
			ID:         s.id(declared.Key).Text,
			Kind:       s.Kind.Kind,
			Definition: l.describeConnector(s.Kind, to),
			To:         to.Topic,
			Secrets:    secrets,
			Source:     source,
		})
	}
	for _, s := range l.plan.Sources {
		s.SharesTopic = slices.ContainsFunc(l.plan.Sources, func(other *plan.Source) bool {
			return other != s && other.To == s.To
		})
	}
}

func (l *loader) loadSinks(sinks settings.Named[sinkSettings]) {
	for _, declared := range sinks {
		s := declared.Value
		r := l.newReader(declared.Key, s.identity)
		from := r.read(l.readTopic(s.From.Node), s.From.Node)
		sink, secrets := buildConnector(l.scopeOver(from), l.sinks, s.Kind)
		l.plan.Sinks = append(l.plan.Sinks, &plan.Sink{
			Name:        r.name,
			ID:          r.id,
			Kind:        s.Kind.Kind,
			Definition:  l.describeConnector(s.Kind, from) + from.timing.style.describe(),
			From:        from.Topic,
			Failed:      r.write(l.topicNamed(r.id + failedSuffix)),
			StartLatest: s.latest(),
			Namespace:   l.plan.Namespace,
			Secrets:     secrets,
			Sink:        sink,
		})
	}
}

func buildConnector[Product any](
	s *scope, among kinds[flow.Checker, Product], choice settings.Choice,
) (product Product, _ secret.Scrubber) {
	if choice.Kind == "" {
		return product, secret.Scrubber{}
	}
	c := &checker{scope: s, entry: choice.Entry}
	product, valid := among[choice.Kind].build(c, c)
	if valid && any(product) == nil {
		c.Errorf("", "%q made nothing and named no mistake, which is a fault in its code", choice.Kind)
	}
	return product, c.secrets
}

// describeConnector gives a text that does not depend on the file's layout or comments.
func (l *loader) describeConnector(choice settings.Choice, t *topic) string {
	if choice.Kind == "" {
		return ""
	}
	return t.Name + " " + choice.Kind + " " + string(choice.Value.AppendJSON(nil)) + " in " + l.decoder.Folder
}
