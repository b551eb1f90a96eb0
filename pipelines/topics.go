package pipelines

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/pipelines/internal/settings"
	"github.com/weir/weir/pipelines/internal/tree"
)

const (
	defaultRetention = 7 * 24 * time.Hour
	lateSuffix       = plan.LateSuffix
	failedSuffix     = plan.FailedSuffix
)

// minAsideSize is the least max_size of a late or failed topic. Such a topic must take
// any event of the file, and also the rows that were too large for their own topic.
const minAsideSize = 8 << 20

// topic is a topic while the file is checked.
type topic struct {
	*plan.Topic
	settings topicSettings
	timing   timing
	named    *tree.Node // where the file first names it
	fed      bool       // by a source
	aside    bool       // a part's late or failed topic
	writers  []*reader  // the parts that pass events on to it
}

// gatherTopics makes every topic, before anything looks one up.
func (l *loader) gatherTopics(file fileSettings, absent outline) {
	for _, declared := range file.Topics {
		if t := l.makeTopic(declared.Key); t != nil {
			t.settings = declared.Value
		}
	}
	feed := func(name *tree.Node) {
		if t := l.makeTopic(name); t != nil {
			t.fed = true
		}
	}
	for _, source := range file.Sources {
		l.claimPart("source", source.Key, source.Value.identity)
		feed(source.Value.To.Node)
	}
	for _, pipeline := range file.Pipelines {
		l.makeAsides(l.claimPart("pipeline", pipeline.Key, pipeline.Value.identity), lateSuffix, failedSuffix)
		l.topicsIncomplete = l.topicsIncomplete || len(pipeline.Value.To) == 0
		for _, output := range pipeline.Value.To {
			l.makeTopic(output.Topic.Node)
		}
	}
	for _, sink := range file.Sinks {
		l.makeAsides(l.claimPart("sink", sink.Key, sink.Value.identity), failedSuffix)
	}
	for _, queue := range file.Queues {
		l.makeAsides(l.claimPart("queue", queue.Key, queue.Value.identity), failedSuffix)
	}
	for _, name := range absent.Fed {
		feed(&tree.Node{Text: name})
	}
	for _, name := range absent.Sinks {
		l.makeAsides(&tree.Node{Text: name}, failedSuffix)
	}
	for _, t := range l.topics {
		t.timing = l.timing(t.settings.Time, t.settings.timeReading)
	}
	l.inheritLocales(file.Pipelines)
	for _, t := range l.topics {
		t.configure(l.scopeOver(t))
	}
}

func (l *loader) makeAsides(id *tree.Node, suffixes ...string) {
	if id == nil {
		return
	}
	for _, suffix := range suffixes {
		if t := l.makeTopic(&tree.Node{Place: id.Place, Text: id.Text + suffix}); t != nil {
			t.aside = true
		}
	}
}

// makeTopic gives the topic of this name, new if need be, or nil after a mistake.
func (l *loader) makeTopic(name *tree.Node) *topic {
	if name == nil {
		l.topicsIncomplete = true
		return nil
	}
	folded := strings.ToLower(name.Text)
	t, exists := l.topics[folded]
	if !exists {
		l.checkName("topic", name, plan.MaxTopicName)
		t = &topic{Topic: &plan.Topic{}, settings: l.defaults, named: name}
		t.Name = name.Text
		l.topics[folded] = t
		l.plan.Topics[name.Text] = t.Topic
	}
	if t.Name != name.Text {
		l.report.Errorf(name.Place,
			"the topic %s differs only in case from the one on line %d: spell them alike, or rename one",
			name.Quote(), t.named.Line)
		return nil
	}
	return t
}

// topicNamed gives a topic that gatherTopics has made, or else a stand-in.
func (l *loader) topicNamed(name string) *topic {
	if t, ok := l.topics[strings.ToLower(name)]; ok {
		return t
	}
	return &topic{Topic: &plan.Topic{}, settings: l.defaults}
}

// writtenTopic gives the topic of a to.
func (l *loader) writtenTopic(name settings.Word) *topic {
	if name.Node == nil {
		return l.topicNamed("")
	}
	return l.topicNamed(name.Text)
}

// readTopic gives a topic that must exist. If it does not, it says so and gives a stand-in.
func (l *loader) readTopic(name *tree.Node) *topic {
	if name == nil || l.report.Full() {
		return l.topicNamed("")
	}
	if _, known := l.plan.Topics[name.Text]; known || !l.checkName("topic", name, plan.MaxTopicName) {
		return l.topicNamed(name.Text)
	}
	nearest, near := spelling.Nearest(name.Text, slices.Sorted(maps.Keys(l.plan.Topics)))
	part, isPart := l.partNames[strings.ToLower(name.Text)]
	switch {
	case near && !name.FromEnvironment():
		l.report.Errorf(name.Place, "unknown topic %s: did you mean %q?", name.Quote(), nearest)
	case l.topicsIncomplete:
	case isPart && (part.role == "source" || part.role == "pipeline"):
		l.report.Errorf(name.Place, `%s is a %s, not a topic: name the topic in its "to"`, name.Quote(), part.role)
	default:
		l.report.Errorf(name.Place,
			`unknown topic %s: nothing writes it, so name it in a "to", or declare it under "topics"`, name.Quote())
	}
	return l.topicNamed("")
}

func (t *topic) configure(s *scope) {
	t.Partitions = int32(t.settings.Partitions)
	t.RetentionSize = int64(t.settings.RetentionSize)
	t.Replicas = int16(t.settings.Replicas)
	t.Compact = t.settings.Compact
	t.MaxSize = int(t.settings.MaxSize)
	if t.settings.Hash == "eventhubs" {
		t.Hash = log.HashEventHubs
	}
	t.KeyLayout = s.Layout()
	t.Key = s.Expr(t.settings.Key)
}

// warnOfTypos warns of a source whose topic looks like a misspelling of a declared one.
// An undeclared topic is created with the defaults, so nothing else would show the mistake.
func (l *loader) warnOfTypos(file fileSettings) {
	var unwritten []string
	declared := map[*topic]bool{}
	for _, entry := range file.Topics {
		t := l.topicNamed(entry.Key.Text)
		declared[t] = true
		if !t.fed && !t.aside && len(t.writers) == 0 {
			unwritten = append(unwritten, t.Name)
		}
	}
	for _, source := range file.Sources {
		if to := source.Value.To.Node; to != nil && !declared[l.topicNamed(to.Text)] && !to.FromEnvironment() {
			if nearest, near := spelling.Nearest(to.Text, unwritten); near {
				l.report.Warnf(to.Place,
					"the topic %s is not declared, and nothing in the file writes %q: "+
						"did you mean that? If not, declare this one too", to.Quote(), nearest)
			}
		}
	}
}

// finishTopics sets what depends on who reads and writes each topic.
func (l *loader) finishTopics() {
	largest := minAsideSize
	for _, t := range l.topics {
		largest = max(largest, t.MaxSize)
	}
	for _, t := range l.topics {
		if t.aside {
			t.MaxSize = largest
		}
		slices.Sort(t.LookedUpBy)
		t.LookedUpBy = slices.Compact(t.LookedUpBy)
		t.RetentionIsDefault = t.settings.Retention == nil
		isTable := t.Compact || len(t.LookedUpBy) > 0 || l.loadsTable(t)
		switch retention := t.settings.Retention; {
		case retention != nil && *retention != plan.Never:
			t.Retention = *retention
		case retention == nil && !isTable && !t.aside:
			t.Retention = defaultRetention
		}
		if !t.fed && !t.aside && t.settings.Time.Text == "" {
			for _, writer := range t.writers {
				t.Writers = append(t.Writers, writer.id)
			}
			slices.Sort(t.Writers)
		}
	}
	for _, input := range l.followers {
		input.Writers = input.Topic.Writers
	}
}

// loadsTable reports whether a source keeps a table in the topic.
func (l *loader) loadsTable(t *topic) bool {
	return slices.ContainsFunc(l.plan.Sources, func(s *plan.Source) bool {
		_, loads := s.Source.(flow.Loader)
		return loads && s.To == t.Topic
	})
}
