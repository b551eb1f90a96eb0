package cluster

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/interop/internal/harness"
)

// loadFile has a row for each event, which depends on all before it, and windows over windows.
// Each pipeline groups by another key than its input has.
const loadFile = `
sources:
  clicks:
    generate:
      %s
      fields:
        n: $n
        at: 1700000000000 + $n * 10
        page: $n %% 101
        user: $n * 7 %% 997
        cents: int(random() * 100)
    to: events
topics:
  events: {partitions: 4, key: page, time: at, lateness: 5s} # stated, so that rows come while the source runs
  by-user: {partitions: 3}
pipelines:
  balance:
    from: events
    steps:
      - group: user
      - scan:
          balance: ($state.balance ?? 0) + cents
    to: balances
  users:
    from: events
    steps:
      - group: user
      - window: {tumbling: 10s}
      - aggregate: {clicks: count(), cents: sum(cents)}
    to: by-user
  teams:
    from: by-user
    steps:
      - group: {team: user %% 7}
      - window: {hopping: 30s, every: 10s}
      - aggregate: {clicks: sum(clicks), cents: sum(cents), users: countDistinct(user)}
    to: by-team
`

const loadRate = "rate: 1000"

// loadOutputs has the topic of each pipeline.
var loadOutputs = map[string]string{"balance": "balances", "users": "by-user", "teams": "by-team"}

// load is loadFile at work, for as long as a test needs.
type load struct {
	site
	t       *testing.T
	events  *reader
	outputs map[string]*reader // by pipeline
}

func newLoad(t *testing.T, s site) *load {
	l := &load{s, t, s.follow(t, "events"), map[string]*reader{}}
	for pipeline, topic := range loadOutputs {
		l.outputs[pipeline] = s.follow(t, topic)
	}
	return l
}

func (l *load) file() string { return l.section() + fmt.Sprintf(loadFile, loadRate) }

// awaitProgress waits for rows that come of events which have not been made yet, and so need every part.
func (l *load) awaitProgress(after string) {
	l.t.Helper()
	const inWindow, teams = 1000, 7
	windows := l.events.count()/inWindow + 2
	l.outputs["balance"].await(l.t, windows*inWindow)
	l.outputs["teams"].await(l.t, windows*teams)
	l.t.Logf("all goes on after %s, at %d events", after, l.events.count())
}

// check stops the processes, and compares with a run of as many events in one process that has no Kafka.
func (l *load) check(processes ...*process) {
	l.t.Helper()
	for _, p := range processes {
		p.stop()
	}
	p := newProcess(l.t, l.file())
	weir := func(args ...string) []string { return p.weir(append(args, l.flags()...)...) }
	weir("flush")
	events := weir("consume", "events")
	calm := newProcess(l.t, fmt.Sprintf(loadFile, fmt.Sprint("count: ", len(events)))).finish()
	sameRows(l.t, "topic events", events, calm.weir("consume", "events"))
	for pipeline, topic := range loadOutputs {
		want := calm.weir("consume", topic)
		sameRows(l.t, "weir consume "+topic, weir("consume", topic), want)
		l.outputs[pipeline].expect(l.t, want...)
		sameRows(l.t, "the diff of "+pipeline, weir("replay", "weir.yaml", pipeline, "--diff"), nil)
	}
}

func TestThreeBrokersAndThreeProcessesGiveEachRowOnceThroughFailures(t *testing.T) {
	kafka := newKafkas(t, 3).start(t)
	l := newLoad(t, kafka.site())
	processes := startProcesses(t, 3, l.file())
	for _, p := range processes {
		p.awaitLog(takingOver, 0)
	}
	l.awaitProgress("the start")

	topics, err := kadm.NewClient(kafka.client(t)).ListTopics(t.Context())
	harness.Must(t, err)
	topics.EachPartition(func(p kadm.PartitionDetail) {
		if len(p.Replicas) != 3 {
			t.Errorf("%s has %d replicas", p.Topic, len(p.Replicas))
		}
	})
	kafka[topics[l.prefix+"events"].Partitions[0].Leader-1].crash()
	l.awaitProgress("the kill of a leader")

	killed := processes[0]
	killed.Kill()
	l.awaitProgress("the kill of a process")
	killed.start().awaitLog(restored, 0)

	frozen := processes[1]
	frozen.signal(syscall.SIGSTOP)
	l.awaitProgress("a freeze")
	duties := len(frozen.logged(takingOver))
	frozen.signal(syscall.SIGCONT)
	frozen.awaitLog(takingOver, duties)
	l.awaitProgress("the thaw")

	emptied := processes[2]
	emptied.Kill()
	harness.Must(t, os.RemoveAll(filepath.Join(emptied.Folder, "weir-data")))
	if first := emptied.start().awaitLog(restored, 0); first.From != 0 {
		t.Errorf("with no data folder, state was restored from offset %d", first.From)
	}
	l.awaitProgress("the loss of a folder")
	l.check(processes...)
}

// The network is cut and the broker lives on, for Kafka 4.4 may leave transactions hanging when its only broker is killed.
func TestABrokerThatIsAwayIsAwaitedAndNothingIsLost(t *testing.T) {
	t.Parallel()
	kafka, network := startKafkaBehindProxy(t)
	network.Stop()
	l := newLoad(t, kafka.site())
	// A source that has an end must outlast an outage too.
	file := l.section() + fmt.Sprintf(loadFile, loadRate+"\n      count: 1000000000")
	p := newProcess(t, file+"listen: {http: '127.0.0.1:0'}\n").start()
	outage := func(messages ...string) {
		for _, message := range messages {
			p.awaitLog(message, 0)
		}
		p.awaitHealth(http.StatusServiceUnavailable)
		p.expect(http.StatusServiceUnavailable, "POST", "/api/v1/topics/events/events", `{"refused":true}`)
		network.Start(t)
		p.awaitHealth(http.StatusOK)
		l.awaitProgress("an outage")
	}
	outage("cannot start yet; trying until the brokers answer")
	network.Stop()
	outage("the Kafka brokers cannot be reached", "a commit to Kafka failed")
	p.awaitLog("can be reached again", 0)
	l.check(p)
}

func TestAHubServesAsTheClusterOfBuiltExecutablesAndOnly(t *testing.T) {
	t.Parallel()
	addr := "127.0.0.1:" + harness.FreePort(t)
	node := harness.NewNode(t, "listen: {kafka: %q}\n", addr)
	hub := brokers{{addr: addr, command: func() *exec.Cmd { return node.Command("run", "weir.yaml") }}}.start(t)
	l := newLoad(t, hub.site())

	builder := newProcess(t, l.file())
	builder.weir("build", "weir.yaml", "-o", "processor")
	built := func(p *process) *process {
		return p.launch(exec.Command(filepath.Join(builder.Folder, "processor"), "--only", "users", "--only", "teams"))
	}
	windows := []*process{built(newProcess(t, "")), built(newProcess(t, ""))}
	others := newProcess(t, l.file()).start("--only", "clicks", "--only", "balance")
	windows[0].awaitLog(takingOver, 0)
	l.awaitProgress("the start")

	windows[0].Kill()
	l.awaitProgress("the kill of a processor")
	built(windows[0]).awaitLog(takingOver, 0)
	hub[0].crash()
	hub.start(t)
	l.awaitProgress("the kill of the hub")

	for _, p := range append(windows, others) {
		for _, e := range p.logged(takingOver) {
			if slices.Contains([]string{"clicks", "balance"}, e.Part) != (p == others) {
				t.Errorf("%s ran %s", p.Cmd, e.Part)
			}
		}
	}
	l.check(append(windows, others)...)
}
