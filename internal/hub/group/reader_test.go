package group_test

import (
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/log"
)

// catchUp gives the bodies that a reader has yet to see, joined.
func catchUp(r *group.Reader) (bodies string) {
	for events := Must(r.Read()); len(events) > 0; events = Must(r.Read()) {
		bodies += string(events[0].Body)
		r.Advance(&events[0])
	}
	return bodies
}

func TestAReaderIsListedAndMovesNoCheckpoint(t *testing.T) {
	r := NewRig(t, log.TopicConfig{Name: "t", Partitions: 1})
	Must(r.Publish("t", BodyEvents("a", "b")))
	reader := Must(r.Groups.OpenReader(group.ReaderRequest{Group: "Billing", Topic: "t", Client: "one"}))
	status := Must(r.Groups.Status("billing"))
	r.Equal([]any{status.Lag, status.Members[0].Client, status.Partitions[0].Owner}, []any{int64(2), "one", status.Members[0].ID})
	r.Is(r.Groups.Delete("billing"), hub.ErrConflict)

	r.Equal(catchUp(reader), "ab")
	reader.Close()
	Must(r.Publish("t", BodyEvents("c")))
	r.Sweep()
	r.Equal(Must(r.Groups.Status("billing")).Lag, int64(1))
	r.Equal(Must(r.Groups.Join("billing", group.JoinRequest{Topics: []string{"t"}})).Partitions[0].Offset, int64(0))
	r.Equal(Must(r.Groups.Status("billing")).Lag, int64(3))
}

func TestAReaderWaitsForItsTimeAndPassesOverWhatHasExpired(t *testing.T) {
	r := NewRig(t, log.TopicConfig{Name: "t", Partitions: 1, Retention: time.Hour})
	created := Must(r.Created("t"))
	behind := Must(r.Groups.OpenReader(group.ReaderRequest{Group: "g", Topic: "t"}))
	ahead := Must(r.Groups.OpenReader(group.ReaderRequest{Group: "g", Topic: "t", Start: hub.AtTime(created.Add(time.Minute))}))
	Must(r.Publish("t", BodyEvents("early")))
	r.Equal(catchUp(ahead), "")
	r.Pass(2 * time.Hour)
	r.Sweep()
	r.Equal(Must(r.Span("t", 0)), hub.Span{First: 1, Last: 0})
	arrived := Must(r.Publish("t", BodyEvents("late"))).Arrived
	r.Equal([]string{catchUp(ahead), catchUp(behind)}, []string{"late", "late"})

	r.Restart()
	r.Equal(Must(r.Span("t", 0)), hub.Span{First: 1, Last: 1, Arrived: arrived})
	r.Equal(Must(r.Created("t")), created)
}

func TestOneRefusedBatchAmongSeveralHoldsUpNoOther(t *testing.T) {
	r := NewRig(t, log.TopicConfig{Name: "t", Partitions: 1, MaxSize: 1})
	errs := r.PublishEach("t", [][]event.Event{BodyEvents("x", "too large"), BodyEvents("a"), BodyEvents("b", "c")})
	r.Is(errs[0], hub.ErrTooLarge)
	r.Equal(errs[1:], []error{nil, nil})
	r.Equal(catchUp(Must(r.Groups.OpenReader(group.ReaderRequest{Group: "g", Topic: "t"}))), "abc")
}
