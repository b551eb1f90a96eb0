package amazon

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/awsclient/awstest"
	"github.com/weir/weir/internal/clients/message/messagetest"
	"github.com/weir/weir/internal/rig"
)

// keyed gives numbered events, and each key's bodies.
func keyed(count, keys int) (events []event.Event, byKey map[string][]string) {
	byKey = map[string][]string{}
	for n := range count {
		key, body := fmt.Sprint("k", n%keys), fmt.Sprint(n)
		events, byKey[key] = append(events, event.Event{Key: []byte(key), Body: []byte(body)}), append(byKey[key], body)
	}
	return events, byKey
}

func TestAFIFOQueueGetsEachKeyInOrderThoughEntriesFailAlone(t *testing.T) {
	dice, got, ids := rand.New(rand.NewPCG(1, 2)), map[string][]string{}, map[string]bool{}
	s := awstest.Serve(t, func(_ string, r awstest.Request) any {
		if len(r.Entries) > 10 {
			return awstest.Fault("TooManyEntriesInBatchRequest")
		}
		var taken, failed []awstest.Object
		for _, e := range r.Entries {
			switch {
			case e.MessageBody == "bad":
				failed = append(failed, awstest.Object{"Id": e.ID, "Code": "InvalidMessageContents", "SenderFault": true})
			case dice.IntN(30) == 0:
				failed = append(failed, awstest.Object{"Id": e.ID, "Code": "InternalError"})
			case dice.IntN(30) == 0:
				failed = append(failed, awstest.Object{"Id": e.ID, "Code": "RequestThrottled", "SenderFault": true})
			default:
				if taken = append(taken, awstest.Object{"Id": e.ID, "MD5OfMessageBody": awstest.MD5(e.MessageBody)}); !ids[e.MessageDeduplicationID] {
					ids[e.MessageDeduplicationID], got[e.MessageGroupID] = true, append(got[e.MessageGroupID], e.MessageBody)
				}
			}
		}
		return awstest.Object{"Successful": taken, "Failed": failed}
	})
	r := messagetest.Start(t, parts, "topics: {out: }\nsinks: {s: {from: out, "+s.SQS("q.fifo")+"}}", 0)
	messagetest.Shake(r, 3)
	events, want := keyed(250, 25)
	messagetest.Publish(t, r, "out", slices.Insert(events, 30, event.Event{Key: []byte("k1"), Body: []byte("bad")})...)
	r.Settle(false)
	s.Do(func() { messagetest.Same(t, "groups", got, want) })
	messagetest.Same(t, "failed", r.Rows("s.failed"), []string{"bad"})
}

func TestARefusedRequestFailsNoEventAndRepeatsNone(t *testing.T) {
	var got []string
	allowed := 0
	s := awstest.Serve(t, func(_ string, r awstest.Request) any {
		if len(got) >= allowed {
			return awstest.Fault("AccessDenied")
		}
		got = append(got, r.Entries[0].MessageBody)
		return awstest.Object{"Successful": []awstest.Object{{"Id": r.Entries[0].ID, "MD5OfMessageBody": awstest.MD5(r.Entries[0].MessageBody)}}}
	})
	r := messagetest.Start(t, parts, "topics: {out: }\nsinks: {s: {from: out, "+s.SQS("q.fifo")+"}}", 0)
	r.Publish(rig.Events("out", "1", "2", "3")...)
	for _, next := range []int{2, 9} {
		messagetest.Until(t, "the refusal", func() (reached bool) {
			s.Do(func() { reached = len(got) == allowed })
			return reached
		})
		messagetest.AwaitTrouble(t, r, "s", "AccessDenied")
		s.Do(func() { allowed = next })
	}
	messagetest.AwaitTrouble(t, r, "s", "")
	s.Do(func() { messagetest.Same(t, "messages", got, []string{"1", "2", "3"}) })
	messagetest.Same(t, "failed", len(r.Rows("s.failed")), 0)
}

func TestAnEventThatCannotBeAMessageSaysWhy(t *testing.T) {
	var eleven []event.Header
	for n := range 11 {
		eleven = append(eleven, event.Header{Name: fmt.Sprint("h", n), Value: []byte("v")})
	}
	x := []byte("x")
	for _, c := range []struct {
		want string
		event.Event
	}{
		{"empty", event.Event{}},
		{"not UTF-8", event.Event{Body: []byte("\xff")}},
		{"control character", event.Event{Body: []byte("\x00")}},
		{"11 attributes", event.Event{Body: x, Headers: eleven}},
		{`"a b"`, event.Event{Body: x, Headers: []event.Header{{Name: "a b", Value: x}}}},
		{`"AWS.x"`, event.Event{Body: x, Headers: []event.Header{{Name: "AWS.x", Value: x}}}},
		{"1025 bytes", event.Event{Key: x, Body: []byte(strings.Repeat("x", 1010))}},
	} {
		if _, err := (messageFormat{headers: true, maxSize: 1024}).encode(&c.Event, "id"); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	_, err := messageFormat{maxSize: 1024}.encode(&event.Event{Body: x, Headers: eleven}, "id")
	messagetest.Must(t, err)
}

func TestAKeyThatCannotBeAGroupTravelsAsAnAttribute(t *testing.T) {
	encoded, err := messageFormat{fifo: true, headers: true, maxSize: 1024}.encode(&event.Event{Key: []byte("\xff"), Body: []byte("x")}, "id")
	messagetest.Must(t, err)
	messagetest.Same(t, "a valid group", groupID.MatchString(*encoded.value.group), true)
	messagetest.Same(t, "attributes", encoded.value.attributes, map[string]attribute{"weir-key": {kind: "Binary", bytes: []byte("\xff")}})
}
