package peer

import (
	"context"
	"sync"

	"github.com/weir/weir/internal/gateway/amqp/frame"
)

// Link is one that a client has asked for.
type Link struct {
	// Request is the client's frame. It must not be changed. Its maps and
	// capabilities are dropped when the host has accepted or refused the link.
	Request *frame.Attach

	session *session
	ctx     context.Context // ends with the link
	cancel  context.CancelFunc
	tasks   sync.WaitGroup

	// Under the connection's mu.
	in            *incoming // one of these two is set if the link was accepted
	out           *outgoing
	answered      bool         // our attach has been queued
	ended         bool         // no message is taken or sent any more
	detached      bool         // our detach has been queued
	failure       *frame.Error // why we detached, if we were first
	loss          *frame.Error // why a message that was sent settled was not stored
	deliveryCount uint32
	credit        int64
}

// Beside reports whether two links are in one session.
func (l *Link) Beside(other *Link) bool { return l.session == other.session }

// Detach ends the link with an error. Any goroutine may call it, at any time, and it does not wait.
func (l *Link) Detach(cause error) {
	failure := l.session.conn.host.Explain(cause)
	l.session.conn.locked(func() { l.fail(failure) })
}

// fail needs mu.
func (l *Link) fail(failure *frame.Error) {
	if l.ended {
		return
	}
	l.failure = failure
	l.end()
	l.sendFailure()
}

// sendFailure needs mu. The detach waits for the outcomes of the messages that
// are being stored, since a client takes an outcome after it for a fault of the whole session.
func (l *Link) sendFailure() {
	isDue := l.failure != nil && l.answered && !l.detached
	isStoring := l.in != nil && l.in.unanswered != 0
	if isDue && !isStoring {
		l.detached = true
		l.session.queue(&frame.Detach{Handle: l.Request.Handle, Closed: true, Error: l.failure})
	}
}

// end needs mu.
func (l *Link) end() {
	l.ended = true
	l.cancel()
	if l.in != nil {
		l.in.abandon()
	}
	l.session.conn.room.Broadcast()
}

// endLinks returns when their sinks and sources are closed.
func (c *Conn) endLinks(links ...*Link) {
	c.locked(func() {
		for _, l := range links {
			l.end()
		}
	})
	for _, l := range links {
		l.tasks.Wait()
	}
}

func (l *Link) run(task func()) { l.tasks.Go(func() { l.session.conn.guard(task) }) }

func (s *session) attach(a *frame.Attach) error {
	c := s.conn
	if err := s.checkAttach(a); err != nil {
		return err
	}
	l := &Link{Request: a, session: s}
	l.ctx, l.cancel = context.WithCancel(c.ctx)
	answer := &frame.Attach{
		Name: a.Name, Handle: a.Handle, Receiver: !a.Receiver,
		SendMode: a.SendMode, ReceiveMode: a.ReceiveMode, Source: a.Source, Target: a.Target,
	}
	var (
		start   func()
		refusal error
	)
	if a.Receiver {
		start, refusal = l.openSource()
		if refusal != nil {
			answer.Source = nil
		}
	} else {
		start, refusal = l.openSink(answer)
		if refusal != nil {
			answer.Target = nil
		}
	}
	if refusal != nil {
		l.Detach(refusal)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	a.Offered, a.Desired, a.Properties = nil, nil, nil
	s.links[a.Handle] = l
	l.answered = true
	c.links++
	s.queue(answer)
	l.sendFailure()
	if refusal == nil {
		start()
	}
	return nil
}

func (s *session) checkAttach(a *frame.Attach) error {
	const otherFields = 64
	c, size := s.conn, len(a.Name)+len(a.Source)+len(a.Target)
	switch limit := c.limit(MaxLinks, MaxStrangerLinks); {
	case s.links[a.Handle] != nil:
		return frame.Errorf(frame.HandleInUse, "a link has the handle %d already", a.Handle)
	case c.links >= limit || a.Handle >= MaxLinks:
		return frame.Errorf(frame.ResourceLimitExceeded,
			"the connection may have %d links, with handles below %d", limit, MaxLinks)
	case size > MaxAttachSize:
		return frame.Errorf(frame.ResourceLimitExceeded,
			"the name, source and target of a link may have %d bytes together", MaxAttachSize)
	case size+otherFields > c.maxFrame:
		return frame.Errorf(frame.FrameSizeTooSmall, "the answer to an attach does not fit the client's max-frame-size")
	case a.SendMode > frame.SendMixed || a.ReceiveMode > 1:
		return frame.Errorf(frame.InvalidField, "an attach names a settle mode that does not exist")
	}
	return nil
}

func (s *session) detach(d *frame.Detach) error {
	l, err := s.link(d.Handle)
	if err != nil {
		return err
	}
	s.conn.endLinks(l)
	s.conn.locked(func() {
		delete(s.links, d.Handle)
		s.conn.links--
		if l.failure == nil {
			s.queue(&frame.Detach{Handle: d.Handle, Closed: d.Closed, Error: l.loss})
		}
	})
	return nil
}

// sendFlow needs mu.
func (l *Link) sendFlow(drained bool) {
	l.session.sendFlow(frame.Flow{
		HasHandle: true, Handle: l.Request.Handle,
		DeliveryCount: l.deliveryCount, Credit: uint32(l.credit), Drain: drained,
	})
}

// await waits for a signal. It reports false once the link has ended.
func (l *Link) await(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-l.ctx.Done():
		return false
	}
}
