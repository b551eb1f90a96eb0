package amqp

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/codec"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/gateway/amqp/peer"
	"github.com/weir/weir/internal/wake"
)

const (
	maxRequestSize = 2 * access.MaxCredentialLength
	// These bound the bytes of the replies that a connection has yet to take.
	maxPendingReplies         = 8 << 20
	maxPendingUnauthenticated = 64 << 10
)

// requests is a link to $cbs or $management.
type requests struct {
	client *client
	link   *peer.Link
	at     address
}

// Store implements peer.Sink. A request is accepted if it can be answered, whatever the answer.
func (r *requests) Store(messages []peer.Message) []error {
	errs := make([]error, len(messages))
	for i, m := range messages {
		errs[i] = r.answer(m.Payload)
	}
	return errs
}

// Close implements peer.Sink.
func (*requests) Close() {}

func (r *requests) answer(payload []byte) error {
	var request frame.Message
	if err := request.Parse(payload); err != nil {
		return err
	}
	var (
		body    codec.Value
		err     error
		status  = http.StatusOK
		refusal *frame.Error
	)
	switch operation := request.Application.Get("operation").Text(); {
	case r.at.node() == nodeTokens && operation == "put-token":
		status, err = http.StatusAccepted, r.client.putToken(&request)
	case r.at.node() == nodeManagement && operation == "READ":
		body, err = r.client.describe(request.Application)
	default:
		err = frame.Errorf(frame.NotImplemented, "%s has no operation %.40q", r.at.node(), operation)
	}
	if err != nil {
		refusal = r.client.Explain(err)
		status = statusOf(refusal.Condition)
	}
	limit := maxPendingUnauthenticated
	if r.client.conn.Trusted() {
		limit = maxPendingReplies
	}
	reply := encodeReply(&request, status, refusal, body)
	return r.client.replies.post(r, request.Property(frame.FieldReplyTo).Text(), reply, limit)
}

func encodeReply(request *frame.Message, status int, refusal *frame.Error, body codec.Value) []byte {
	var w codec.Writer
	w.Describe(frame.SectionProperties)
	w.List(func() {
		w.Nulls(frame.FieldCorrelationID)
		w.Value(request.Property(frame.FieldMessageID))
		w.Nulls(len(standardFields) - frame.FieldCorrelationID - 1)
	})
	w.Describe(frame.SectionApplication)
	w.Map(func() {
		w.String("status-code")
		w.Signed(codec.Int, int64(status))
		w.String("status-description")
		if refusal == nil {
			w.String(http.StatusText(status))
			return
		}
		w.String(refusal.Description)
		w.String("error-condition")
		w.Symbol(string(refusal.Condition))
	})
	w.Describe(frame.SectionValue)
	w.Value(body)
	return w.Bytes
}

// replies is a connection's links from $cbs and $management.
type replies struct {
	mu           sync.Mutex
	links        []*replyLink
	pendingBytes int // bytes
}

type replyLink struct {
	all          *replies
	link         *peer.Link
	node, target string
	queue        [][]byte // under all.mu
	posted       chan struct{}
}

func (r *replies) open(l *peer.Link, node string) *replyLink {
	r.mu.Lock()
	defer r.mu.Unlock()
	opened := &replyLink{
		all: r, link: l, node: node, target: l.Request.Target.Address(), posted: make(chan struct{}, 1),
	}
	r.links = append(r.links, opened)
	return opened
}

// rank says how well a link suits a reply, from 0 for not at all. As reply-to, one SDK gives the link's
// target, another its name and a third nothing. Several pairs of links may use the same names.
func (l *replyLink) rank(from *requests, replyTo string) (rank int) {
	if l.node != from.at.node() {
		return 0
	}
	if replyTo != "" && (replyTo == l.target || replyTo == l.link.Request.Name) {
		rank += 2
	}
	if l.link.Beside(from.link) {
		rank++
	}
	return rank
}

func (r *replies) post(from *requests, replyTo string, reply []byte, limit int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var best *replyLink
	for _, l := range r.links {
		if rank := l.rank(from, replyTo); rank > 0 && (best == nil || rank >= best.rank(from, replyTo)) {
			best = l
		}
	}
	switch {
	case best == nil:
		return frame.Errorf(frame.PreconditionFailed, "attach a link from %s first, to take the reply", from.at.node())
	case r.pendingBytes+len(reply) > limit:
		return frame.Errorf(frame.ResourceLimitExceeded, "the client has yet to take %d bytes of replies",
			r.pendingBytes)
	}
	best.queue = append(best.queue, reply)
	r.pendingBytes += len(reply)
	wake.Up(best.posted)
	return nil
}

// take removes the oldest reply, if there is one.
func (l *replyLink) take() (reply []byte) {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	if len(l.queue) > 0 {
		reply = l.queue[0]
		l.queue[0] = nil
		l.queue = l.queue[1:]
		l.all.pendingBytes -= len(reply)
	}
	return reply
}

// Pull implements peer.Source.
func (l *replyLink) Pull(ctx context.Context, _ int, wait bool, send peer.Send) error {
	if reply := l.take(); reply != nil {
		return send(reply, "", time.Time{})
	}
	awaitIf(ctx, wait, l.posted)
	return nil
}

// Close implements peer.Source.
func (l *replyLink) Close() {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	l.all.links = slices.DeleteFunc(l.all.links, func(other *replyLink) bool { return other == l })
	for _, reply := range l.queue {
		l.all.pendingBytes -= len(reply)
	}
}

func awaitIf(ctx context.Context, wait bool, signal <-chan struct{}) {
	if wait {
		select {
		case <-signal:
		case <-ctx.Done():
		}
	}
}
