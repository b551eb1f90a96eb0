package engine_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

const orders = `
topics: {in: {}}
pipelines:
  clean: {from: in, to: paid}
  revenue: {from: paid, steps: [aggregate: {sum: sum(v)}], to: out}
`

var wholeChain = []string{"clean", "revenue"}

// lifespan is how many more commits a process makes before it is killed.
type lifespan struct{ atomic.Int64 }

var errKilled = errors.New("killed")

type neverStored struct{}

func (neverStored) Wait() (log.Receipt, error) { return log.Receipt{}, errKilled }

func (l *lifespan) commit(to log.Log, c log.Commit) log.Pending {
	if l.Add(-1) < 0 {
		return neverStored{}
	}
	return to.Commit(c)
}

type mortalLog struct {
	log.Log
	lifespan
}

func (m *mortalLog) Commit(c log.Commit) log.Pending { return m.commit(m.Log, c) }

type mortalCluster struct {
	log.Cluster
	lifespan
}

func (m *mortalCluster) Commit(c log.Commit) log.Pending { return m.commit(m.Cluster, c) }

// checkTotals wants the totals of 100 and 50 for each reset that was begun, and for the first run.
func checkTotals(t *testing.T, rows []string, runs int) {
	t.Helper()
	slices.Sort(rows)
	want := slices.Concat(slices.Repeat([]string{`{"sum":100}`}, runs), slices.Repeat([]string{`{"sum":150}`}, runs))
	same(t, "totals", rows, want)
}

func TestAResetThatIsKilledIsFinishedByTheNextLoad(t *testing.T) {
	r := rig.Run(t, operators.All(), orders, rig.Events("in", `{"v":100}`, `{"v":50}`), 0)
	for commits, err := 0, errKilled; errors.Is(err, errKilled); commits++ {
		mortal := &mortalLog{Log: r.Log}
		mortal.Store(int64(commits))
		err = engine.New(engine.Options{Log: mortal, Memory: 1 << 20, Logger: slog.New(slog.DiscardHandler)}).Load(r.Plan, wholeChain)
		r.Restart()
		r.Settle(false)
		must(t, r.Stop())
		checkTotals(t, r.Rows("out"), 1+commits)
	}
}

func TestAResetThatIsKilledOnKafkaIsFinishedByTheNextLoad(t *testing.T) {
	f := newFleet(t)
	running := f.start(orders)
	f.publish(running.plan, rig.Events("in", `{"v":100}`, `{"v":50}`)...)
	f.must(running.Drain(t.Context(), false))
	for commits, err := 0, errKilled; errors.Is(err, errKilled); commits++ {
		mortal := &mortalCluster{Cluster: f.broker.Open()}
		mortal.Store(int64(commits))
		options := engine.Options{Memory: 1 << 20, Logger: slog.New(slog.DiscardHandler)}
		err = engine.NewShared(engine.SharedOptions{Options: options, Cluster: mortal}).Load(running.plan, wholeChain)
		f.must(running.Load(running.plan, nil))
		f.must(running.Drain(t.Context(), false))
		checkTotals(t, f.rows("out"), 1+commits)
	}
}

func TestAResetBringsInTheOtherWritersOfWhatIsCounted(t *testing.T) {
	file := edit(orders, "  revenue:", "  refunds: {from: in, steps: [filter: v < 0], to: paid}\n  revenue:")
	r := rig.Run(t, operators.All(), file, rig.Events("in", `{"v":100}`, `{"v":-5}`), 0)
	if err := r.Load(r.Plan, wholeChain); err == nil || !strings.Contains(err.Error(), "unless the reset includes refunds") {
		t.Errorf("loading gave %v", err)
	}
}

func TestAPipelineThatReplacesARemovedOneNeedsItsReadersReset(t *testing.T) {
	r := rig.Run(t, operators.All(), orders, rig.Events("in", `{"v":100}`, `{"v":50}`), 0)
	r.Plan = r.Compile(edit(orders, "clean:", "tidy:") + "removed: [clean]")
	if err := r.Load(r.Plan, nil); err == nil || !strings.Contains(err.Error(), "FILE --reset revenue") {
		t.Errorf("loading gave %v", err)
	}
	must(t, r.Load(r.Plan, []string{"revenue"}))
	r.Restart()
	r.Settle(false)
	checkTotals(t, r.Rows("out"), 2)
}

func TestAPipelineThatIsPutInFrontDoesNotRepeatTheHistory(t *testing.T) {
	r := rig.Run(t, operators.All(), orders, rig.Events("in", `{"v":100}`), 0)
	added := orders + "  sift: {from: in, to: sifted}\n"
	rewired := r.Compile(edit(added, "clean: {from: in", "clean: {from: sifted"))
	for range 2 { // before the new topic has been filled, and after
		if err := r.Load(rewired, nil); err == nil || !strings.Contains(err.Error(), "would publish its history again") {
			t.Fatalf("loading gave %v", err)
		}
		r.Plan = r.Compile(added)
		r.Restart()
		r.Settle(true)
	}
	apply := func() error {
		_, err := r.Replay(t.Context(), rewired, engine.Replay{Pipeline: "clean", Apply: true})
		return err
	}
	must(t, r.Stop())
	r.Publish(rig.Events("in", `{"v":50}`)...)
	if err := apply(); err == nil || !strings.Contains(err.Error(), "still under way") {
		t.Fatalf("applying gave %v", err)
	}
	must(t, r.Start(nil))
	r.Settle(false)
	must(t, apply())
	r.Publish(rig.Events("in", `{"v":1}`)...)
	r.Settle(false)
	same(t, "totals", r.Rows("out"), []string{`{"sum":100}`, `{"sum":150}`, `{"sum":151}`})
}

func TestAPipelineThatIsPutInFrontOnKafkaDoesNotRepeatTheHistory(t *testing.T) {
	f, added := newFleet(t), orders+"  sift: {from: in, to: sifted}\n"
	running := f.start(added)
	f.publish(running.plan, rig.Events("in", `{"v":100}`)...)
	f.must(running.Drain(t.Context(), false))
	command := f.open(edit(added, "clean: {from: in", "clean: {from: sifted"))
	_, err := command.Replay(t.Context(), command.plan, engine.Replay{Pipeline: "clean", Apply: true})
	f.must(err)
	f.must(running.Load(command.plan, nil))
	f.publish(running.plan, rig.Events("in", `{"v":50}`)...)
	f.must(running.Drain(t.Context(), false))
	checkTotals(t, f.rows("out"), 1)
}

func TestAResetLookupSeesOnlyTheNewRowsOfAResetTable(t *testing.T) {
	const file = `
topics: {in: {}, raw: {}, prices: {key: k}}
pipelines:
  pricing: {from: raw, steps: [set: {price: 1}], to: prices}
  job: {from: in, steps: [lookup: {topic: prices, key: k, as: p}, map: {price: p.price}], to: out}
`
	r := rig.New(t, operators.All(), file, 0)
	r.Publish(rig.Input{Topic: "raw", Body: `{"k":"a"}`}, rig.Input{Topic: "in", Body: `{"k":"a"}`})
	must(t, r.Start(nil))
	r.Settle(false)
	must(t, r.Load(r.Compile(edit(file, "price: 1", "price: 2")), []string{"pricing", "job"}))
	r.Settle(false)
	same(t, "rows", r.Rows("out"), []string{`{"price":1}`, `{"price":2}`})
}

func TestEventsThatHadNoTimeReachTheirWindowsAfterAnApply(t *testing.T) {
	r := started(t, edit(sums, "time: t", "time: when"), reading{1, 0, 5}, reading{25, 0, 3})
	r.Settle(false)
	_, err := r.Replay(t.Context(), r.Compile(sums), engine.Replay{Pipeline: "job", Apply: true})
	must(t, err)
	r.Settle(true)
	same(t, "rows", r.Rows("out"), totals([]reading{{1, 0, 5}, {25, 0, 3}}))
}

func TestARemovedPipelineStaysWhileAnotherProcessRunsIt(t *testing.T) {
	f := newFleet(t)
	old, next := f.start(orders), f.open("topics: {in: {}}")
	f.must(old.Drain(t.Context(), false))
	removeAll := func() (left int) {
		stored, err := next.Stored(t.Context())
		f.must(err)
		for _, part := range stored {
			_, err := next.Remove(t.Context(), part, next.log.DeleteTopic)
			f.must(err)
		}
		owners, err := next.log.Owners()
		f.must(err)
		return len(owners)
	}
	if removeAll() == 0 {
		t.Error("running pipelines were removed")
	}
	f.must(old.Stop())
	if left := removeAll(); left > 0 {
		t.Errorf("%d checkpoints are left", left)
	}
}
