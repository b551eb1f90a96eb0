package operators_test

import (
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

// spellings has one instant three times, and then the latest, which as text is the lowest.
func spellings() []rig.Input {
	return toIn(
		`{"t":1,"at":"2026-03-01T08:00:00Z"}`, `{"t":2,"at":"2026-03-01T09:00:00+01:00"}`,
		`{"t":3,"at":"2026-03-01T08:00:00.000Z"}`, `{"t":4,"at":"2026-03-01T03:00:00.5-05:00"}`)
}

func TestStepsTakeTextsThatAreTimesForInstants(t *testing.T) {
	const window = "window: {tumbling: 1m}\n"
	for steps, want := range map[string][]string{
		window + "aggregate: {a: 'minBy(t, at)', b: 'maxBy(t, at)', c: max(at) - min(at)}\nmap: '[a, b, c]'": {"[1,4,0.5]"},
		window + "aggregate: {a: countDistinct(at), b: approxDistinct(at)}\nmap: '[a, b]'":                   {"[2,2]"},
		window + "top: {n: 2, by: at}\nmap: t":                                                               {"4", "1"},
		"dedupe: {by: at, within: 1m}\nmap: t":                                                               {"1", "4"},
		"group: at\n" + window + "aggregate: {n: count()}\nmap: '[at, n]'": {
			`["2026-03-01T08:00:00.5Z",1]`, `["2026-03-01T08:00:00Z",3]`,
		},
	} {
		topicHolds(t, trial{steps: steps}.run(t, 1, spellings()), "out", want...)
	}
}

func TestJoinMatchesTheSpellingsOfAnInstantAndANumberWithItsDigits(t *testing.T) {
	r := trial{steps: "join: {topic: other, as: o, match: k == o.k, within: 1m}\nmap: '[t, o.t]'"}.run(t, 0,
		toOther(`{"t":1,"k":"2026-01-02T01:00:00+01:00"}`, `{"t":2,"k":"7"}`, `{"t":3,"k":"007"}`, `{"t":4,"k":2.50}`),
		toIn(`{"t":5,"k":"2026-01-02"}`, `{"t":6,"k":7}`, `{"t":7,"k":"007"}`, `{"t":8,"k":"2.5"}`))
	topicHolds(t, r, "out", "[5,1]", "[6,2]", "[7,3]", "[8,4]")
}

func TestSumsOfIntegersBeyond64BitsAreExactOrFail(t *testing.T) {
	huge := `{"t":3,"v":340282366920938463463374607431768211999}`
	for seed := range uint64(3) {
		r := trial{steps: "window: {hopping: 2m, every: 1m}\naggregate: {s: sum(v)}\nmap: s"}.run(t, seed,
			toIn(`{"t":1,"v":18446744073708291555}`, `{"t":2,"v":1}`, huge, `{"t":61,"v":-18446744073708291655}`))
		topicHolds(t, r, "out", "18446744073708291556", "-99", "-18446744073708291655")
		topicHolds(t, r, "job.failed", huge)
	}
}

func TestLookupFilesRowsUnderTheKeyThatTheirTopicStates(t *testing.T) {
	r := rig.New(t, operators.All(), trial{steps: "lookup: {topic: table, key: k, as: row}\nmap: '[row.v]'"}.file(), 0)
	put := func(key []byte, body string) {
		draft := log.NewDraft("")
		draft.Topic("table").Add(0, &event.Event{Key: key, Body: []byte(body)})
		if _, err := r.Log.Commit(log.Commit{Events: draft.Seal()}).Wait(); err != nil {
			t.Fatal(err)
		}
	}
	r.Publish(toIn(`{"t":1,"k":7}`)...)
	put([]byte(`{"id":7}`), `{"k":7,"v":"a"}`)
	put(nil, `{"k":"2026-03-01T08:00:00.000Z","v":"b"}`)
	if err := r.Start(nil); err != nil {
		t.Fatal(err)
	}
	r.Publish(toIn(`{"t":2,"k":"7"}`, `{"t":3,"k":"2026-03-01T09:00:00+01:00"}`)...)
	r.Settle(false)
	r.Restart()
	put([]byte(`{"id":7}`), "")
	r.Publish(toIn(`{"t":4,"k":7}`)...)
	r.Settle(false)
	topicHolds(t, r, "out", `["a"]`, `["a"]`, `["b"]`, "[null]")
	r.CheckReplays()
}
