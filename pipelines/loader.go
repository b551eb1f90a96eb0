package pipelines

import (
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines/internal/report"
	"github.com/weir/weir/pipelines/internal/settings"
	"github.com/weir/weir/pipelines/internal/tree"
)

// loader makes one plan. It never stops at a mistake: it reports it and goes on
// with a stand-in, so a plan is whole only if nothing was reported.
type loader struct {
	*catalog
	path    string
	source  tree.Source
	warn    func(place, message string)
	report  *report.Report
	decoder *settings.Decoder

	plan      *plan.Plan
	topics    map[string]*topic // by name in lower case
	defaults  topicSettings
	partNames map[string]namedPart // by name in lower case
	partIDs   map[string]namedPart // by ID in lower case
	readers   []*reader
	followers []*plan.Input // the inputs whose pipeline sets neither time nor lateness
	// topicsIncomplete says that a mistake has hidden a topic's name, so that an
	// unknown topic may be no mistake of its own.
	topicsIncomplete bool
	// takers records, for each step's name, the steps that have asked to Take it.
	takers        map[string][]string
	triedExamples bool
}

func newLoader(path, folder string, o Options) *loader {
	l := &loader{
		catalog:   newCatalog(o.Parts),
		path:      path,
		warn:      o.Warn,
		report:    &report.Report{},
		plan:      &plan.Plan{Topics: map[string]*plan.Topic{}},
		topics:    map[string]*topic{},
		partNames: map[string]namedPart{},
		partIDs:   map[string]namedPart{},
		takers:    map[string][]string{},
	}
	if l.warn == nil {
		l.warn = func(string, string) {}
	}
	l.decoder = &settings.Decoder{
		Report:    l.report,
		Folder:    folder,
		Locations: l.keyLocations(),
		Kinds:     map[string][]string{"source": l.sources.names(), "sink": l.sinks.names()},
	}
	return l
}

// load makes the plan. absent describes the connectors that root leaves out, as a stored definition does.
func (l *loader) load(root *tree.Node, absent outline) (*plan.Plan, []Finding) {
	for _, fault := range l.faults {
		l.report.Errorf(report.Place{Line: 1, Column: 1}, "this program cannot check files: %v", fault)
	}
	file := l.decodeFile(root)
	l.loadNamespace(file.Namespace)
	l.gatherTopics(file, absent)
	l.loadSources(file.Sources)
	l.loadPipelines(file.Pipelines)
	l.loadSinks(file.Sinks)
	l.loadQueues(file.Queues)
	l.loadRemoved(file.Removed)
	l.orderPipelines()
	l.checkUpstream()
	l.warnOfTypos(file)
	l.finishTopics()
	l.tellFields()
	l.loadAccess(file.Access)
	l.loadListen(root, file)
	l.loadKafka(root, file)
	l.loadTests(file.Tests)
	l.plan.ThroughputUnits = file.ThroughputUnits
	if l.report.Raised() == 0 {
		l.traceSupply(root, absent)
		l.define(root, absent)
	}
	if l.report.Raised() > 0 {
		return nil, l.findings()
	}
	return l.plan, l.findings()
}

// ownKeyPrefix starts the top-level keys that are the author's own, as a home for anchors.
const ownKeyPrefix = "x-"

func (l *loader) decodeFile(root *tree.Node) (file fileSettings) {
	sections := *root
	sections.Entries = slices.DeleteFunc(slices.Clone(root.Entries), func(e tree.Entry) bool {
		return strings.HasPrefix(e.Key.Text, ownKeyPrefix)
	})
	if root.Kind == tree.Scalar || root.Kind == tree.List {
		l.report.Errorf(root.Place, "a Weir file is a map of sections, and this is %s: start with one of %s",
			root.Kind, report.Either(l.file.Keys()))
		sections.Kind = tree.Broken
	}
	top := &tree.Node{Place: root.Place}
	l.decoder.Decode(tree.Entry{Key: top, Value: &sections}, l.file, reflect.ValueOf(&file).Elem())

	// Decoding one topic with no settings gives the defaults of an undeclared topic.
	var topics settings.Named[topicSettings]
	shape, _ := l.file.Field("topics")
	blank := &tree.Node{Kind: tree.Map, Entries: []tree.Entry{{Key: top, Value: top}}}
	l.decoder.Decode(tree.Entry{Key: top, Value: blank}, shape, reflect.ValueOf(&topics).Elem())
	l.defaults = topics[0].Value
	return file
}
