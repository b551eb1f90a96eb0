package peer

import (
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/internal/gateway/amqp/frame"
)

// incomingWindow is wide, in frames, because credit and TCP already hold a client back.
const incomingWindow = 1 << 20

// session answers on the client's own channel, as its links do with the client's handles.
type session struct {
	conn    *Conn
	channel uint16
	links   map[uint32]*Link

	nextIncoming uint32 // these three count transfer frames
	announced    uint32 // nextIncoming, as the client was last told
	nextOutgoing uint32
	window       int64 // how many more the client will take

	nextDelivery uint32
	sending      *Link // whose message has begun to leave: not every client can take two interleaved
	unsettled    map[uint32]unsettled
}

func (c *Conn) begin(channel uint16, b *frame.Begin) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch limit := c.limit(MaxSessions, MaxStrangerSessions); {
	case c.sessions[channel] != nil:
		return frame.Errorf(frame.IllegalState, "channel %d has a session already", channel)
	case len(c.sessions) >= limit || channel >= MaxSessions:
		return frame.Errorf(frame.ResourceLimitExceeded,
			"the connection may have %d sessions, on channels below %d", limit, MaxSessions)
	}
	c.sessions[channel] = &session{
		conn: c, channel: channel, links: map[uint32]*Link{}, unsettled: map[uint32]unsettled{},
		nextIncoming: b.NextOutgoingID, announced: b.NextOutgoingID, window: int64(b.IncomingWindow),
	}
	c.queue(channel, &frame.Begin{
		RemoteChannel:  uint32(channel),
		IncomingWindow: incomingWindow, OutgoingWindow: math.MaxInt32, HandleMax: MaxLinks - 1,
	})
	return nil
}

func (s *session) handle(body any) error {
	switch body := body.(type) {
	case *frame.Attach:
		return s.attach(body)
	case *frame.Detach:
		return s.detach(body)
	case *frame.Flow:
		return s.flow(body)
	case *frame.Transfer:
		return s.transfer(body)
	case *frame.Disposition:
		s.disposition(body)
		return nil
	case *frame.End:
		s.end()
		return nil
	}
	return frame.Errorf(frame.IllegalState, "SASL is over")
}

func (s *session) end() {
	c := s.conn
	c.endLinks(s.appendLinks(nil)...)
	c.locked(func() {
		c.links -= len(s.links)
		delete(c.sessions, s.channel)
		s.queue(&frame.End{})
	})
}

func (s *session) appendLinks(links []*Link) []*Link {
	return slices.AppendSeq(links, maps.Values(s.links))
}

func (s *session) link(handle uint32) (*Link, error) {
	if l := s.links[handle]; l != nil {
		return l, nil
	}
	return nil, frame.Errorf(frame.UnattachedHandle, "no link has the handle %d", handle)
}

// queue needs mu.
func (s *session) queue(p frame.Performative) { s.conn.queue(s.channel, p) }

// left gives what remains of an allowance. Its counter, which wraps round,
// stood at then when the allowance was granted, and has since come to now.
func left(allowance, then, now uint32) int64 {
	return max(int64(allowance)-int64(max(int32(now-then), 0)), 0)
}

func (s *session) flow(f *frame.Flow) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	wasShut := s.window == 0
	s.window = left(f.IncomingWindow, f.NextIncomingID, s.nextOutgoing)
	if wasShut {
		s.conn.room.Broadcast()
	}
	if !f.HasHandle {
		if f.Echo {
			s.sendFlow(frame.Flow{})
		}
		return nil
	}
	l, err := s.link(f.Handle)
	if err != nil || l.ended {
		return err
	}
	if l.out != nil && f.HasCredit {
		l.out.grant(f)
	}
	if f.Echo {
		l.sendFlow(false)
	}
	return nil
}

// sendFlow adds the session's part to f. It needs mu.
func (s *session) sendFlow(f frame.Flow) {
	f.NextIncomingID, f.IncomingWindow = s.nextIncoming, incomingWindow
	f.NextOutgoingID, f.OutgoingWindow = s.nextOutgoing, math.MaxInt32
	s.announced = s.nextIncoming
	s.queue(&f)
}

func (s *session) transfer(t *frame.Transfer) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.nextIncoming++
	if s.nextIncoming-s.announced >= incomingWindow/2 {
		s.sendFlow(frame.Flow{})
	}
	l, err := s.link(t.Handle)
	switch {
	case err != nil || l.ended: // the client has yet to learn of the end
		return err
	case l.in == nil:
		return frame.Errorf(frame.NotAllowed, "the client sent a message on a link on which it receives")
	}
	return l.in.transfer(t)
}
