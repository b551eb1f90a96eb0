package amazon

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/awsclient/awstest"
	"github.com/weir/weir/internal/clients/message/messagetest"
)

// The queue here hands out every message until it is deleted, to all receivers at once.
func TestTheSourceStoresAMessageOnceHoweverOftenItComes(t *testing.T) {
	large := strings.Repeat("x", 101)
	queue, deletable := []string{"1", large, "2"}, false
	s := awstest.Serve(t, func(action string, r awstest.Request) any {
		var answers []awstest.Object
		if action == "ReceiveMessage" {
			for _, body := range queue {
				answers = append(answers, awstest.Object{"MessageId": "id-" + body, "ReceiptHandle": body, "Body": body, "MD5OfBody": awstest.MD5(body)})
			}
			return awstest.Object{"Messages": answers}
		}
		if !deletable {
			return awstest.Fault("AccessDenied")
		}
		for _, e := range r.Entries {
			queue = slices.DeleteFunc(queue, func(body string) bool { return body == e.ReceiptHandle })
			answers = append(answers, awstest.Object{"Id": e.ID})
		}
		return awstest.Object{"Successful": answers}
	})
	r := messagetest.Start(t, parts, "topics: {in: {max_size: 100}}\nsources: {s: {to: in, "+s.SQS("q")+"}}", 0)
	messagetest.AwaitTrouble(t, r, "s", "AccessDenied")
	r.Restart()
	for _, more := range []string{"3", "4", "5"} {
		s.Do(func() { queue, deletable = append(queue, more), true })
		messagetest.Until(t, "the deletions", func() (done bool) {
			s.Do(func() { done = slices.Equal(queue, []string{large}) })
			return done
		})
	}
	messagetest.Must(t, r.Stop())
	messagetest.Same(t, "events", r.Rows("in"), []string{"1", "2", "3", "4", "5"})
}

var parts = []flow.Part{SQSSource(), KinesisSource()}
