package weir_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// A program embeds Weir, publishes to one topic and subscribes to another.
func ExampleStart() {
	ctx := context.Background()
	hub, err := weir.Start(ctx, []byte(`
topics:
  gps: {key: truck}
pipelines:
  speeding:
    from: gps
    steps:
      - filter: speed > 90
    to: alerts
`), weir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer hub.Close()

	err = hub.Publish(ctx, "gps",
		event.Event{Body: []byte(`{"truck":"a","speed":70}`)},
		event.Event{Body: []byte(`{"truck":"b","speed":104}`)})
	if err != nil {
		log.Panic(err)
	}
	for alert, err := range hub.Subscribe(ctx, "alerts", "earliest") {
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s: %s\n", alert.Key, alert.Body)
		break
	}
	// Output: b: {"truck":"b","speed":104}
}

// run runs a file to its end with one part added. A main function would call weir.Main(part).
func run(part flow.Part, file string) {
	if err := weir.Run(context.Background(), []byte(file), weir.Options{Parts: []flow.Part{part}}); err != nil {
		log.Fatal(err)
	}
}

// A function can stand in any expression.
func Example_function() {
	fahrenheit := flow.Function{
		Spec:    flow.Spec{Name: "fahrenheit", Doc: "Converts from degrees Celsius."},
		MinArgs: 1, MaxArgs: 1,
		Call: func(args []event.Value) (event.Value, error) {
			if !args[0].IsNumber() {
				return event.Value{}, errors.New("it takes a number")
			}
			return event.Float(args[0].Float()*9/5 + 32), nil
		},
	}
	run(fahrenheit, `
sources:
  probe: {generate: {count: 2, fields: {celsius: $n * 100}}, to: readings}
pipelines:
  convert:
    from: readings
    steps:
      - map: {degrees: fahrenheit(celsius)}
    to: converted
sinks:
  screen: {from: converted, stdout: {}}
`)
	// Output:
	// {"degrees":32}
	// {"degrees":212}
}

// bits is the accumulator of the aggregate anyBits.
type bits struct{ set int64 }

func (*bits) Check(args []event.Value) error {
	if args[0].Kind() != event.KindInt {
		return errors.New("anyBits takes whole numbers")
	}
	return nil
}

func (b *bits) Add(args []event.Value, _ flow.Order) { b.set |= args[0].Int() }
func (b *bits) Merge(other flow.Accumulator)         { b.set |= other.(*bits).set }
func (b *bits) Result() (event.Value, error)         { return event.Int(b.set), nil }

func (b *bits) AppendBinary(dst []byte) ([]byte, error) {
	return binary.Append(dst, binary.BigEndian, b.set)
}

func (b *bits) UnmarshalBinary(src []byte) error {
	_, err := binary.Decode(src, binary.BigEndian, &b.set)
	return err
}

// An aggregate works with every kind of window.
func Example_aggregate() {
	anyBits := flow.Aggregate{
		Spec:    flow.Spec{Name: "anyBits", Doc: "The bits that are set in any of the values."},
		MinArgs: 1, MaxArgs: 1,
		Prepare: func([]event.Value) (func() flow.Accumulator, error) {
			return func() flow.Accumulator { return new(bits) }, nil
		},
	}
	run(anyBits, `
sources:
  machine: {generate: {count: 4, fields: {at: $n * 30, faults: $n * 4 + 1}}, to: reports}
topics:
  reports: {time: at}
pipelines:
  faults:
    from: reports
    steps:
      - window: {tumbling: 1m}
      - aggregate: {faults: anyBits(faults)}
      - drop: [window_end]
    to: minutes
sinks:
  screen: {from: minutes, stdout: {}}
`)
	// Output:
	// {"window_start":"1970-01-01T00:00:00Z","faults":5}
	// {"window_start":"1970-01-01T00:01:00Z","faults":13}
}

// tally is the state that the step "first" has for one group.
type tally struct{ seen int64 }

func (t *tally) AppendBinary(dst []byte) ([]byte, error) {
	return binary.Append(dst, binary.BigEndian, t.seen)
}

func (t *tally) UnmarshalBinary(src []byte) error {
	_, err := binary.Decode(src, binary.BigEndian, &t.seen)
	return err
}

// A step keeps its state in a table, which Weir commits, spills and replays.
func Example_statefulStep() {
	spec := flow.Spec{Name: "first", Doc: "Keeps so many events of each group."}
	first := flow.NewStep(spec, func(limit int64, b flow.Builder) flow.Stage {
		group := flow.TakeGroup(b)
		return flow.Stage{State: "a count by " + group.String(), Open: func(env flow.Env) flow.Operator {
			tallies := env.Table("tallies", func() flow.Cell { return new(tally) })
			return flow.OperatorFunc(func(row *event.Row) error {
				key, err := group.AppendKey(nil, row)
				if err != nil {
					return err
				}
				cell, _ := tallies.Edit(key)
				if t := cell.(*tally); t.seen < limit {
					t.seen++
					env.Emit(row)
				}
				return nil
			})
		}}
	})
	run(first, `
sources:
  site: {generate: {count: 100, fields: {visit: $n, user: $n % 2}}, to: visits}
pipelines:
  newcomers:
    from: visits
    steps:
      - group: user
      - first: 2
    to: welcomes
sinks:
  screen: {from: welcomes, stdout: {}}
`)
	// Output:
	// {"visit":0,"user":0}
	// {"visit":1,"user":1}
	// {"visit":2,"user":0}
	// {"visit":3,"user":1}
}

// words is a source of one event for each word. Its cursor is how many it has delivered.
type words []string

func (words) Finite() bool { return true }

func (w words) Run(_ context.Context, feed flow.Feed) error {
	done, _ := strconv.Atoi(string(feed.Cursor())) // 0 at the first start
	for _, word := range w[min(done, len(w)):] {
		feed.Add(event.Event{Body: event.Object(event.Member{Name: "word", Value: event.String(word)}).AppendJSON(nil)})
	}
	return feed.Commit([]byte(strconv.Itoa(len(w))))
}

// A source commits a cursor with its events, and resumes from it.
func Example_source() {
	spec := flow.Spec{Name: "words", Doc: "Gives one event for each word of a text."}
	run(flow.NewSource(spec, func(text string, _ flow.Checker) flow.Source { return words(strings.Fields(text)) }), `
sources:
  motto: {words: still waters, to: text}
sinks:
  screen: {from: text, stdout: {}}
`)
	// Output:
	// {"word":"still"}
	// {"word":"waters"}
}

// pager is a sink, and holds its own settings.
type pager struct {
	Team string `key:"team" required:"true" doc:"Whom to call."`
}

func (p pager) Open(context.Context, flow.Outlet) (flow.Writer, error) { return p, nil }
func (pager) Commit(context.Context) ([]byte, error)                   { return nil, nil }
func (pager) Close() error                                             { return nil }

func (p pager) Write(_ context.Context, events []event.Event) error {
	for _, e := range events {
		if _, err := fmt.Printf("calling %s about %s\n", p.Team, e.Body); err != nil {
			return err
		}
	}
	return nil
}

// A sink that keeps no cursor gets each event at least once.
func Example_sink() {
	spec := flow.Spec{Name: "pager", Doc: "Calls a team about each event."}
	run(flow.NewSink(spec, func(p pager, _ flow.Checker) flow.Sink { return p }), `
sources:
  monitor: {generate: {count: 1, fields: {disk: 97}}, to: alerts}
sinks:
  on-call: {from: alerts, pager: {team: storage}}
`)
	// Output: calling storage about {"disk":97}
}
