package hub

import (
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

func bodyEvents(bodies ...string) (events []event.Event) {
	for _, body := range bodies {
		events = append(events, event.Event{Body: []byte(body)})
	}
	return events
}

// catchUp gives the bodies that a reader has yet to see, joined.
func catchUp(r *Reader) (bodies string) {
	for events := must(r.Read()); len(events) > 0; events = must(r.Read()) {
		bodies += string(events[0].Body)
		r.Advance(&events[0])
	}
	return bodies
}

func TestAReaderIsListedAndMovesNoCheckpoint(t *testing.T) {
	r := newRig(t, log.TopicConfig{Name: "t", Partitions: 1})
	must(r.Publish("t", bodyEvents("a", "b")))
	reader := must(r.OpenReader(ReaderRequest{Group: "Billing", Topic: "t", Client: "one"}))
	status := must(r.Group("billing"))
	r.equal([]any{status.Lag, status.Members[0].Client, status.Partitions[0].Owner}, []any{int64(2), "one", status.Members[0].ID})
	r.is(r.DeleteGroup("billing"), ErrConflict)

	r.equal(catchUp(reader), "ab")
	reader.Close()
	must(r.Publish("t", bodyEvents("c")))
	r.sweep()
	r.equal(must(r.Group("billing")).Lag, int64(1))
	r.equal(must(r.Join("billing", JoinRequest{Topics: []string{"t"}})).Partitions[0].Offset, int64(0))
	r.equal(must(r.Group("billing")).Lag, int64(3))
}

func TestAReaderWaitsForItsTimeAndPassesOverWhatHasExpired(t *testing.T) {
	r := newRig(t, log.TopicConfig{Name: "t", Partitions: 1, Retention: time.Hour})
	created := must(r.Created("t"))
	behind := must(r.OpenReader(ReaderRequest{Group: "g", Topic: "t"}))
	ahead := must(r.OpenReader(ReaderRequest{Group: "g", Topic: "t", Start: AtTime(created.Add(time.Minute))}))
	must(r.Publish("t", bodyEvents("early")))
	r.equal(catchUp(ahead), "")
	r.pass(2 * time.Hour)
	r.sweep()
	r.equal(must(r.Span("t", 0)), Span{First: 1, Last: 0})
	arrived := must(r.Publish("t", bodyEvents("late"))).Arrived
	r.equal([]string{catchUp(ahead), catchUp(behind)}, []string{"late", "late"})

	r.restart()
	r.equal(must(r.Span("t", 0)), Span{First: 1, Last: 1, Arrived: arrived})
	r.equal(must(r.Created("t")), created)
}

func TestOneRefusedBatchAmongSeveralHoldsUpNoOther(t *testing.T) {
	r := newRig(t, log.TopicConfig{Name: "t", Partitions: 1, MaxSize: 1})
	errs := r.PublishEach("t", [][]event.Event{bodyEvents("x", "too large"), bodyEvents("a"), bodyEvents("b", "c")})
	r.is(errs[0], ErrTooLarge)
	r.equal(errs[1:], []error{nil, nil})
	r.equal(catchUp(must(r.OpenReader(ReaderRequest{Group: "g", Topic: "t"}))), "abc")
}
