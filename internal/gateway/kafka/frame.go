package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// decodedSize is about how many times larger than its bytes a request can be, with its answer.
const decodedSize = 16

// frame is the bytes of one request.
type frame struct {
	bytes  []byte
	buffer *[]byte // set for a Produce, whose bytes nothing keeps
	memory *reservation
}

// request is a frame that has been decoded.
type request struct {
	api         api
	version     int16
	correlation int32
	client      string
	body        kmsg.Request
}

func (c *conn) release(f frame) {
	f.memory.shrinkTo(0)
	if f.buffer != nil {
		c.door.buffers.put(f.buffer)
	}
}

// awaitFrame waits for the length of the next request. Until a client has logged in, its first deadline stands.
func (c *conn) awaitFrame(known bool) error {
	if known {
		if err := c.readWithin(IdleTimeout); err != nil {
			return err
		}
	}
	_, err := c.in.Peek(4)
	return err
}

// readWithin sets a deadline. It checks the context afterwards,
// since it may have undone the deadline of a closing door.
func (c *conn) readWithin(limit time.Duration) error {
	_ = c.raw.SetReadDeadline(time.Now().Add(limit))
	return c.ctx.Err()
}

func (c *conn) readFrame() (f frame, err error) {
	if err := c.awaitFrame(c.grant != nil); err != nil {
		return f, err
	}
	length, _ := c.in.Peek(4)
	size, limit := int64(binary.BigEndian.Uint32(length)), int64(MaxGreetingSize)
	if c.grant != nil {
		limit = MaxProduceSize
		if err := c.readWithin(TransferTimeout); err != nil {
			return f, err
		}
	}
	if size > limit || size < 2 {
		return f, badLength(length, size, limit)
	}
	// No memory is reserved for a length alone: the start of the request must have come too.
	start, err := c.in.Peek(4 + int(min(size, MaxGreetingSize)))
	if err != nil {
		return f, err
	}
	key := int16(binary.BigEndian.Uint16(start[4:]))
	isProduce := c.grant != nil && c.sasl != saslBare && key == kmsg.Produce.Int16()
	switch {
	case isProduce:
		if f.memory, err = c.reserve(c.door.requests, size); err == nil {
			f.buffer = c.door.buffers.get(int(size))
		}
	case size > MaxRequestSize:
		err = badLength(start, size, MaxRequestSize)
	case size > MaxGreetingSize:
		f.memory, err = c.reserve(c.door.requests, size*decodedSize)
	}
	if err != nil {
		return f, err
	}
	if f.buffer != nil {
		f.bytes = (*f.buffer)[:size]
	} else {
		f.bytes = make([]byte, size)
	}
	c.reading.start()
	defer c.reading.stop()
	_, _ = c.in.Discard(4)
	if _, err = io.ReadFull(c.in, f.bytes); err != nil {
		c.release(f)
	}
	return f, err
}

// badLength names the usual reasons for a length that makes no sense.
func badLength(start []byte, size, limit int64) error {
	switch string(start[:4]) {
	case "GET ", "POST", "PUT ", "HEAD":
		return errors.New("it speaks HTTP, and this is the port for Kafka's protocol")
	}
	if start[0] == 0x16 && start[1] == 3 {
		return errors.New("it speaks TLS, and listen has no tls")
	}
	return fmt.Errorf("a request has %d bytes, and may have 2 to %d", size, limit)
}

func (c *conn) decode(f frame) (r request, err error) {
	in := kbin.Reader{Src: f.bytes}
	key := in.Int16()
	r.version, r.correlation = in.Int16(), in.Int32()
	if client := in.NullableString(); client != nil {
		r.client = *client
	}
	name := kmsg.NameForKey(key)
	r.api, r.body = c.door.apis[key], kmsg.RequestForKey(key)
	switch {
	case !in.Ok():
		return r, errors.New("the header of a request is cut short")
	case key == kmsg.ApiVersions.Int16() && r.version > r.api.newest:
		r.version, r.api.handle = 0, (*conn).tooNew
		return r, nil
	case r.api.key != key || r.body == nil || r.version < 0 || r.version > r.api.newest:
		return r, fmt.Errorf("version %d of request %d (%s) is not supported", r.version, key, name)
	case !r.api.beforeLogin && (c.grant == nil || c.sasl == saslBegun):
		return r, fmt.Errorf("it has asked for %s before logging in with SASL PLAIN", name)
	}
	r.body.SetVersion(r.version)
	if r.body.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	if key == kmsg.Produce.Int16() {
		if countProduce(in, r.body) > MaxEntries {
			return r, fmt.Errorf("a Produce request names over %d topics and partitions", MaxEntries)
		}
	} else if f.memory != nil {
		c.door.decoding.Lock()
		defer c.door.decoding.Unlock()
	}
	if !in.Ok() || r.body.ReadFrom(in.Src) != nil {
		return r, fmt.Errorf("a %s request of version %d is malformed", name, r.version)
	}
	return r, nil
}

// countProduce adds up the entries that a Produce request claims, until they are
// too many. The decoder allocates for each claim, and this request may be large.
func countProduce(in kbin.Reader, r kmsg.Request) (entries int) {
	count := func(claimed int) int {
		entries += max(claimed, 0)
		if entries > MaxEntries {
			return 0
		}
		return claimed
	}
	array, text, data, tags := in.ArrayLen, func() { in.UnsafeNullableString() }, in.NullableBytes, func() {}
	if r.IsFlexible() {
		array, text, data = in.CompactArrayLen, func() { in.UnsafeCompactNullableString() }, in.CompactNullableBytes
		tags = func() {
			for range count(int(in.Uvarint())) {
				in.Uvarint()
				in.Span(int(in.Uvarint()))
			}
		}
	}
	if r.GetVersion() >= 3 {
		text() // the transactional id
	}
	in.Span(6) // acks and timeout
	for range count(int(array())) {
		text()
		for range count(int(array())) {
			in.Int32()
			data()
			tags()
		}
		tags()
	}
	tags()
	return entries
}
