package pipelines

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/tree"
)

// withoutHub removes the sections that only a hub serves. It does so when the file describes a hub
// with a Kafka port, and this process is to run some of the file's parts as a client of that port.
func withoutHub(root *tree.Node, o Options) (_ *tree.Node, removed bool) {
	hasKafkaPort := tree.Entry{Key: root, Value: root}.Follow("listen.kafka").Key.Text == "kafka"
	runsAsClient := o.Some && len(o.Kafka) > 0
	if !hasKafkaPort || !runsAsClient {
		return root, false
	}
	rest := *root
	rest.Entries = slices.DeleteFunc(slices.Clone(root.Entries), func(e tree.Entry) bool {
		return slices.Contains([]string{"listen", "access", "queues", "throughput_units"}, e.Key.Text)
	})
	return &rest, true
}

// withKafka gives the file as if it had the brokers and the prefix of the options.
func withKafka(root *tree.Node, o Options) *tree.Node {
	section, has := root.Find("kafka")
	setsPrefix := has && o.KafkaPrefix != ""
	overrides := len(o.Kafka) > 0 || setsPrefix
	if root.Kind != tree.Map || !overrides {
		return root
	}
	kafka := &tree.Node{Kind: tree.Map, Place: root.Place}
	if has && section.Value.Kind != tree.Null {
		kafka = section.Value
		if kafka.Kind != tree.Map {
			return root
		}
	}
	word := func(text string) *tree.Node { return &tree.Node{Kind: tree.Scalar, Place: kafka.Place, Text: text} }
	set := func(in *tree.Node, key string, value *tree.Node) *tree.Node {
		changed, entry := *in, tree.Entry{Key: word(key), Value: value}
		if old, ok := in.Find(key); ok {
			entry.Key = old.Key
		}
		others := slices.DeleteFunc(slices.Clone(in.Entries), func(e tree.Entry) bool { return e.Key.Text == key })
		changed.Entries = append(others, entry)
		return &changed
	}
	if len(o.Kafka) > 0 {
		brokers := &tree.Node{Kind: tree.List, Place: kafka.Place}
		for _, broker := range o.Kafka {
			brokers.Items = append(brokers.Items, word(broker))
		}
		kafka = set(kafka, "brokers", brokers)
	}
	if o.KafkaPrefix != "" {
		kafka = set(kafka, "prefix", word(o.KafkaPrefix))
	}
	return set(root, "kafka", kafka)
}

func (l *loader) loadKafka(root *tree.Node, file fileSettings) {
	s := file.Kafka
	if s == nil {
		return
	}
	section, _ := root.Find("kafka")
	l.plan.Kafka = &plan.Kafka{Settings: s.Settings, Replicas: int16(s.Replicas), Session: s.Session}
	s.Check((&checker{scope: l.newScope(), entry: section}).Errorf)
	if s.Prefix.Node != nil {
		l.plan.Kafka.Prefix = s.Prefix.Text
		if err := plan.CheckKafkaPrefix(s.Prefix.Text); err != nil {
			l.report.Errorf(s.Prefix.Place, "%s cannot start a name on Kafka: %v", s.Prefix.Quote(), err)
		}
	}
	l.refuseHubKeys(root, file)
	l.checkKafkaTopics(root)
}

// refuseHubKeys reports all that needs the topics to be in this process.
func (l *loader) refuseHubKeys(root *tree.Node, file fileSettings) {
	for _, refused := range []struct{ path, reason string }{
		{"queues", "their locks and attempts are kept by a hub. Run them in a file of the hub's, or use a Kafka consumer group"},
		{"listen.kafka", "Kafka clients connect to the brokers themselves. " +
			"To run parts of a hub's file against that hub, name them with --only"},
		{"listen.amqp", "it serves the topics of a hub, and here they are on the brokers"},
		{"throughput_units", "each process would count alone, and Kafka clients would pass it by. Use the brokers' quotas"},
	} {
		key := refused.path[strings.LastIndex(refused.path, ".")+1:]
		at := tree.Entry{Key: root, Value: root}.Follow(refused.path)
		if at.Key.Text == key && (at.Value.Kind == tree.Scalar || len(at.Value.Entries) > 0) {
			l.report.Errorf(at.Key.Place, "%q cannot be used on Kafka: %s", refused.path, refused.reason)
		}
	}
	for i, source := range l.plan.Sources {
		if _, local := source.Source.(flow.Local); local {
			kind := file.Sources[i].Value.Kind
			l.report.Errorf(kind.Key.Place,
				`%q cannot be used on Kafka: `+
					`a source may move to another process, which has other input. Pipe it to weir publish`, kind.Kind)
		}
	}
}

func (l *loader) checkKafkaTopics(root *tree.Node) {
	alike := map[string]*topic{}
	for _, t := range slices.SortedFunc(maps.Values(l.topics), func(a, b *topic) int {
		return cmp.Or(cmp.Compare(a.named.Line, b.named.Line), cmp.Compare(a.Name, b.Name))
	}) {
		folded := strings.ReplaceAll(t.Name, ".", "_")
		if err := l.plan.Kafka.CheckTopicName(t.Name); err != nil {
			l.report.Errorf(t.named.Place, "the topic %s cannot be on Kafka: %v", t.named.Quote(), err)
		} else if other := alike[folded]; other != nil {
			l.report.Errorf(t.named.Place,
				`the topic %s cannot be on Kafka beside %s of line %d: to Kafka, "." and "_" are the same`,
				t.named.Quote(), other.named.Quote(), other.named.Line)
		}
		alike[folded] = t
		if int(t.settings.MaxSize) > kafkaclient.MaxEventSize {
			at := tree.Entry{Key: root, Value: root}.Follow("topics").Follow(t.Name).Follow("max_size")
			l.report.Errorf(at.Key.Place, `on Kafka, "max_size" may be at most %dMB`, kafkaclient.MaxEventSize>>20)
		}
	}
}
