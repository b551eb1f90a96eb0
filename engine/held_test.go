package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/internal/status"
)

const passOn = "topics: {in: {}}\npipelines: {job: {from: in, steps: [filter: 'true'], to: out}}"

// processor is an engine of either kind.
type processor interface {
	Load(*plan.Plan, []string) error
	Start([]string) error
	Stop() error
	Drain(context.Context, bool) error
	Flush(context.Context, []string) error
	Status() ([]status.Part, error)
}

// logLines hands on what is logged, as far as there is room.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

// racing is a wall clock that gains a minute whenever it is read.
func racing() func() time.Time {
	var minutes atomic.Int64
	return func() time.Time { return time.Now().Add(time.Duration(minutes.Add(1)) * time.Minute) }
}

// onBothKinds runs a test with an engine in a hub, and with one that has the hub as its broker.
func onBothKinds(t *testing.T, test func(t *testing.T, f *fleet, e processor, logged logLines)) {
	for _, kind := range []string{"one machine", "Kafka"} {
		t.Run(kind, func(t *testing.T) {
			f, logged := newFleet(t), make(logLines, 100)
			options := engine.Options{Log: f.broker.Topics, Memory: f.memory, Now: racing(), Logger: slog.New(slog.NewTextHandler(logged, nil))}
			var e processor = engine.New(options)
			if kind == "Kafka" {
				e = engine.NewShared(engine.SharedOptions{Options: options, Cluster: f.broker.Open()})
			}
			t.Cleanup(func() { must(t, e.Stop()) })
			test(t, f, e, logged)
		})
	}
}

func awaitPart(t *testing.T, e processor, is func(status.Part) bool) status.Part {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		parts, err := e.Status()
		must(t, err)
		if last := parts[len(parts)-1]; is(last) {
			return last
		} else if time.Now().After(deadline) {
			t.Fatalf("the status is still %+v", last)
		}
	}
}

func TestAnOpenTransactionThatHoldsAPipelineIsNamed(t *testing.T) {
	onBothKinds(t, func(t *testing.T, f *fleet, e processor, logged logLines) {
		must(t, errors.Join(e.Load(f.compile(passOn), nil), e.Start(nil)))
		producer, err := kgo.NewClient(kgo.SeedBrokers(f.broker.Address), kgo.TransactionalID("billing"), kgo.TransactionTimeout(10*time.Minute))
		must(t, err)
		defer producer.Close()
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte("1")}).FirstErr())
		id, _, err := producer.ProducerID(t.Context())
		must(t, err)

		tx := awaitPart(t, e, func(part status.Part) bool { return part.Activity == status.Held }).Transaction
		_, inHub := e.(*engine.Engine) // its door lists no transactions
		if tx.Producer != id || tx.Topic != "in" || tx.Offset != 0 || inHub && tx.ID != "billing" {
			t.Errorf("got the %s", tx)
		}
		if err := e.Flush(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "pipeline job is held by the open Kafka transaction") {
			t.Errorf("the flush gave %v", err)
		}

		drained := make(chan error, 1)
		go func() { drained <- e.Drain(t.Context(), true) }()
		for line := ""; !strings.Contains(line, "waiting until an open Kafka transaction ends"); {
			select {
			case line = <-logged:
			case <-time.After(time.Minute):
				t.Fatal("the run does not say what it waits for")
			}
		}
		must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
		must(t, <-drained)
		awaitPart(t, e, func(part status.Part) bool { return part.Activity == status.Waiting && part.Transaction == nil })
	})
}

func TestAPipelineWithABacklogIsBusyAndThenWaits(t *testing.T) {
	onBothKinds(t, func(t *testing.T, f *fleet, e processor, _ logLines) {
		p, gate := f.compile(passOn), make(chan struct{})
		p.Pipelines[0].Steps[0].Open = func(flow.Env) flow.Operator {
			return flow.OperatorFunc(func(*event.Row) error {
				select {
				case <-gate:
				case <-t.Context().Done():
				}
				return nil
			})
		}
		must(t, errors.Join(e.Load(p, nil), e.Start(nil)))
		f.publish(p, rig.Events("in", "1")...)
		awaitPart(t, e, func(part status.Part) bool { return part.Activity == status.Busy })
		close(gate)
		awaitPart(t, e, func(part status.Part) bool { return part.Activity == status.Waiting && part.Total.Read == 1 })
	})
}

func TestEventsThatExpiredUnreadAreCountedForTheRun(t *testing.T) {
	f := newFleet(t)
	p := f.open(passOn)
	f.must(p.Load(p.plan, nil))
	f.publish(p.plan, rig.Events("in", "1", "2", "3")...)
	f.must(f.log.Trim(t.Context(), log.Position{Topic: "in", Offset: 2}))
	f.must(errors.Join(p.Start(nil), p.Drain(t.Context(), true)))
	parts, err := p.Status()
	f.must(err)
	if got := parts[0].Session; got.Expired != 2 || got.Read != 1 {
		t.Fatalf("got %+v", got)
	}
}

func TestAFlushFailsForAPipelineThatKeepsFailingInAnotherProcess(t *testing.T) {
	f := newFleet(t)
	f.now = racing()
	p := f.start(passOn)
	f.publish(p.plan, rig.Events("in", "1")...)
	f.must(p.Drain(t.Context(), false))
	f.must(f.log.DeleteTopic("in"))
	f.must(f.log.Declare(p.plan.Topics["in"].TopicConfig))

	command := f.open(passOn)
	f.must(command.Adopt(command.plan))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := command.Flush(ctx, nil); err == nil || !strings.Contains(err.Error(), "--reset job") {
		t.Fatalf("got %v", err)
	}
}
