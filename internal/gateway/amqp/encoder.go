package amqp

import (
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/gateway/amqp/codec"
	"github.com/weir/weir/internal/gateway/amqp/frame"
)

// maxIdleBuffer bounds the buffer that an encoder keeps while its link is idle.
const maxIdleBuffer = 16 << 10

// encoder makes messages of events: the reverse of eventOf.
//
// Any door can write any header, and a pipeline keeps the headers of a body that
// it replaces. So what the reserved headers say is followed only where it fits,
// and every event gives a sound message.
type encoder struct {
	w codec.Writer

	// Of the event being encoded:
	sections frame.Message
	bodyForm string
	standard [len(standardFields)][]byte
	last     map[string]int // the place of the last header of each name, as a map cannot repeat one

	// The parsed headerTypes is kept, since consecutive events mostly have the same.
	typesText string
	types     url.Values
}

// reset drops all references to the last event, and a buffer that has grown large.
func (c *encoder) reset() {
	c.sections = frame.Message{}
	c.standard = [len(standardFields)][]byte{}
	c.last = nil
	if cap(c.w.Bytes) > maxIdleBuffer {
		c.w.Bytes = nil
	}
}

// encode gives bytes that are valid until the next call. attempt is 0 but for a queue.
func (c *encoder) encode(e *event.Event, attempt int, deliveryAnnotations codec.Value) []byte {
	w := &c.w
	w.Bytes = w.Bytes[:0]
	c.readHeaders(e.Headers)
	c.writeHeader(attempt)
	writeSection(w, frame.SectionDeliveryAnnotations, deliveryAnnotations)
	c.writeAnnotations(e)
	c.writeStandard()
	c.writeApplication(e.Headers)
	if !c.writeBodyInForm(e.Body) {
		w.Describe(frame.SectionData)
		w.Text(codec.Binary, e.Body)
	}
	writeSection(w, frame.SectionFooter, c.sections.Footer)
	return w.Bytes
}

func (c *encoder) readHeaders(headers []event.Header) {
	c.sections, c.bodyForm, c.standard = frame.Message{}, "", [len(standardFields)][]byte{}
	clear(c.last)
	if c.last == nil {
		c.last = map[string]int{}
	}
	var types []byte
	for i, h := range headers {
		switch {
		case !isReserved(h.Name):
			c.last[nameOf(h)] = i
		case h.Name == headerTypes:
			types = h.Value
		case h.Name == headerBody:
			c.bodyForm = string(h.Value)
		case h.Name == headerSections:
			if c.sections.Parse(fromBase64(h.Value)) != nil || checkSections(&c.sections) != nil {
				c.sections = frame.Message{}
			}
		default:
			c.standard[fieldOf(h.Name)] = h.Value
		}
	}
	if string(types) != c.typesText {
		c.typesText = string(types)
		c.types, _ = url.ParseQuery(c.typesText) // it gives what it could read
	}
}

func nameOf(h event.Header) string { return strings.ToValidUTF8(h.Name, string(utf8.RuneError)) }

func (c *encoder) writeHeader(attempt int) {
	if attempt == 0 {
		writeSection(&c.w, frame.SectionHeader, c.sections.Header)
		return
	}
	sent := c.sections.Header.Fields()
	c.w.Describe(frame.SectionHeader)
	c.w.List(func() {
		for range 3 { // durable, priority and ttl
			c.w.Value(sent.Next())
		}
		c.w.Bool(attempt == 1)
		c.w.Uint(uint32(attempt - 1))
	})
}

func (c *encoder) writeAnnotations(e *event.Event) {
	w := &c.w
	w.Describe(frame.SectionAnnotations)
	w.Map(func() {
		w.Symbol(annotationSequence)
		w.Signed(codec.Long, e.Offset)
		w.Symbol(annotationOffset)
		writeOffset(w, e.Offset)
		w.Symbol(annotationTime)
		writeTime(w, e.Arrived)
		switch naturalType(e.Key) {
		case codec.String:
			w.Symbol(annotationKey)
			w.Text(codec.String, e.Key)
		case codec.Binary:
			w.Symbol(annotationRawKey)
			w.Text(codec.Binary, e.Key)
		}
		writeOwnAnnotations(w, c.sections.Annotations)
	})
}

func (c *encoder) writeStandard() {
	w, present := &c.w, false
	for _, text := range c.standard {
		present = present || text != nil
	}
	if !present {
		return
	}
	w.Describe(frame.SectionProperties)
	w.List(func() {
		for i, text := range c.standard {
			if text == nil || !c.writeField(standardFields[i], text) {
				w.Null()
			}
		}
	})
}

func (c *encoder) writeField(field standardField, text []byte) bool {
	t := codec.Type(c.types.Get(field.header))
	return field.takes(t) && writeText(&c.w, text, t) || writeText(&c.w, text, field.usual)
}

func (c *encoder) writeApplication(headers []event.Header) {
	if len(c.last) == 0 {
		return
	}
	w := &c.w
	w.Describe(frame.SectionApplication)
	w.Map(func() {
		for i, h := range headers {
			name := nameOf(h)
			if last, own := c.last[name]; !own || last != i {
				continue
			}
			w.String(name)
			if !writeText(w, h.Value, codec.Type(c.types.Get(h.Name))) {
				writeText(w, h.Value, naturalType(h.Value))
			}
		}
	})
}

// writeBodyInForm reports false, and writes nothing, unless the body fits what headerBody says.
func (c *encoder) writeBodyInForm(body []byte) bool {
	w := &c.w
	switch form, sizes, _ := strings.Cut(c.bodyForm, " "); codec.Type(form) {
	case codec.String, codec.Binary:
		return writeIf(form == string(codec.Binary) || utf8.Valid(body), func() {
			w.Describe(frame.SectionValue)
			w.Text(codec.Type(form), body)
		})
	case typeEncoded:
		var m frame.Message
		return writeIf(m.Parse(body) == nil && len(m.Body) > 0, func() { writeBody(w, &m) })
	case bodyInParts:
		return writeParts(w, body, sizes)
	}
	return false
}

func writeParts(w *codec.Writer, body []byte, sizes string) bool {
	start := len(w.Bytes)
	for text := range strings.SplitSeq(sizes, " ") {
		size, err := strconv.Atoi(text)
		if err != nil || size < 0 || size > len(body) {
			w.Bytes = w.Bytes[:start]
			return false
		}
		w.Describe(frame.SectionData)
		w.Text(codec.Binary, body[:size])
		body = body[size:]
	}
	if len(body) > 0 {
		w.Bytes = w.Bytes[:start]
	}
	return len(body) == 0
}
