package peer

import (
	"io"
	"slices"
	"time"

	"github.com/weir/weir/internal/gateway/amqp/frame"
)

// read handles frames until there is a reason to stop.
func (c *Conn) read(in io.Reader) error {
	frames := &frame.Reader{From: in}
	if err := c.greet(frames); err != nil {
		return err
	}
	for {
		f, err := frames.Read(MaxFrameSize)
		if err != nil {
			return err
		}
		c.lastFrame.Store(int64(time.Since(c.since)))
		if err := c.handle(f); err != nil {
			return err
		}
		c.locked(func() {
			for c.ctx.Err() == nil && c.isBackedUp() {
				c.room.Wait()
			}
		})
	}
}

// isBackedUp reports whether too much waits to be written or stored for the client to be read further. It needs mu.
func (c *Conn) isBackedUp() bool {
	unwritten := len(c.out.Bytes)
	return unwritten > c.limit(2*writeAhead, maxStrangerWaiting) || c.waiting > c.limit(maxWaiting, maxStrangerWaiting)
}

// greet exchanges the protocol's headers, with SASL between them if the client wants it.
func (c *Conn) greet(frames *frame.Reader) error {
	for offer := frame.HeaderSASL; ; offer = frame.HeaderAMQP {
		header := make([]byte, len(offer))
		if _, err := io.ReadFull(frames.From, header); err != nil {
			return err
		}
		if string(header) == frame.HeaderAMQP {
			c.sendHeader(frame.HeaderAMQP, opening)
			return nil
		}
		c.sendHeader(offer, greeting)
		if string(header) != offer {
			return frame.Errorf(frame.FramingError, "the client does not speak AMQP 1.0, or expects TLS where there is none")
		}
		if err := c.authenticate(frames); err != nil {
			return err
		}
	}
}

func (c *Conn) sendHeader(header string, next phase) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != closed {
		c.out.Bytes = append(c.out.Bytes, header...)
		c.phase = next
		c.written.Signal()
	}
}

func (c *Conn) authenticate(frames *frame.Reader) error {
	c.locked(func() { c.queue(0, frame.SASLMechanisms(c.options.Mechanisms)) })
	f, err := frames.Read(MaxSASLSize)
	switch choice, ok := f.Body.(*frame.SASLInit); {
	case err != nil:
	case !ok || !slices.Contains(c.options.Mechanisms, choice.Mechanism):
		err = frame.Errorf(frame.Unauthorized, "the client chose none of the SASL mechanisms %v", c.options.Mechanisms)
	default:
		if refusal := c.host.Authenticate(choice); refusal != nil {
			err = c.host.Explain(refusal)
		}
	}
	outcome := frame.SASLAccepted
	if err != nil {
		outcome = frame.SASLRefused
	}
	c.locked(func() { c.queue(0, outcome) })
	return err
}

// handle needs no lock to read the phase, the sessions or their links, since nobody else changes them.
func (c *Conn) handle(f frame.Frame) error {
	c.handling.Lock()
	defer c.handling.Unlock()
	if err := c.ctx.Err(); err != nil || f.Body == nil {
		return err
	}
	if _, opens := f.Body.(*frame.Open); opens != (c.phase == opening) {
		return frame.Errorf(frame.IllegalState, "open must be the first frame, and no other")
	}
	switch body := f.Body.(type) {
	case *frame.Open:
		return c.open(body)
	case *frame.Close:
		return errClosed
	case *frame.Begin:
		return c.begin(f.Channel, body)
	}
	if s := c.sessions[f.Channel]; s != nil {
		return s.handle(f.Body)
	}
	switch f.Body.(type) {
	case *frame.Detach, *frame.End: // Azure's SDK for Python ends a session first, and its links afterwards
		return nil
	}
	return frame.Errorf(frame.IllegalState, "no session has begun on channel %d", f.Channel)
}

func (c *Conn) open(o *frame.Open) error {
	if o.MaxFrameSize < frame.MinSize {
		return frame.Errorf(frame.InvalidField, "max-frame-size is %d, and must be at least %d", o.MaxFrameSize, frame.MinSize)
	}
	c.host.Open(o)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.maxFrame = int(min(o.MaxFrameSize, MaxFrameSize))
	c.heartbeats = o.IdleTimeout > 0
	if c.heartbeats {
		c.tick.Reset(min(max(o.IdleTimeout/3, minHeartbeat), c.options.tick()))
	}
	c.sendOpen()
	return nil
}

// sendOpen needs mu.
func (c *Conn) sendOpen() {
	c.phase = opened
	c.queue(0, &frame.Open{
		Container:    c.options.Container,
		MaxFrameSize: MaxFrameSize, ChannelMax: MaxSessions - 1, IdleTimeout: c.options.Idle / 2,
	})
}
