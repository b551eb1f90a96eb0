package amqp

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/gateway/amqp/codec"
	"github.com/weir/weir/internal/gateway/amqp/frame"
)

// A message becomes an ordinary event, with its application properties as
// headers in plain text. What else it takes to make the message again goes into
// these headers, and so travels through pipelines, queues and the other doors.
// A message with one data section and only strings needs none of them.
const (
	headerPrefix = "weir-amqp-"
	// headerTypes gives the headers that are not of their natural type, as a URL's query: n=long&ok=boolean.
	headerTypes = headerPrefix + "types"
	// headerBody says how the body was sent: as a value ("string" or "binary"), in
	// several data sections ("data" and their sizes), or as the sections that it now holds ("amqp").
	headerBody = headerPrefix + "body"
	// headerSections has the header, the sender's own annotations and the footer, encoded and in base64.
	headerSections = headerPrefix + "sections"

	bodyInParts = "data"
)

// The annotations that the hub sets.
const (
	annotationSequence = "x-opt-sequence-number"
	annotationOffset   = "x-opt-offset"
	annotationTime     = "x-opt-enqueued-time"
	annotationKey      = "x-opt-partition-key"
	annotationRawKey   = "x-opt-binary-key" // one that is not UTF-8, which the SDKs would fail on
)

func isHubAnnotation(annotation codec.Value) bool {
	switch string(annotation.Bytes()) {
	case annotationSequence, annotationOffset, annotationTime, annotationKey, annotationRawKey:
		return true
	}
	return false
}

// standardField is a field of a message's properties section, and the header that stands for it.
type standardField struct {
	header string
	usual  codec.Type
	isID   bool
}

var standardFields = [...]standardField{
	{headerPrefix + "message-id", codec.String, true},
	{headerPrefix + "user-id", codec.Binary, false},
	{headerPrefix + "to", codec.String, false},
	{headerPrefix + "subject", codec.String, false},
	{headerPrefix + "reply-to", codec.String, false},
	{headerPrefix + "correlation-id", codec.String, true},
	{headerPrefix + "content-type", codec.Symbol, false},
	{headerPrefix + "content-encoding", codec.Symbol, false},
	{headerPrefix + "absolute-expiry-time", codec.Timestamp, false},
	{headerPrefix + "creation-time", codec.Timestamp, false},
	{headerPrefix + "group-id", codec.String, false},
	{headerPrefix + "group-sequence", codec.Uint, false},
	{headerPrefix + "reply-to-group-id", codec.String, false},
}

// takes reports whether every client can read the field with that type.
func (f standardField) takes(t codec.Type) bool {
	isIDType := t == codec.Ulong || t == codec.UUID || t == codec.Binary
	return t == f.usual || f.isID && isIDType
}

// fieldOf gives the place of the field that a header stands for, or -1.
func fieldOf(header string) int {
	return slices.IndexFunc(standardFields[:], func(f standardField) bool { return f.header == header })
}

func isReserved(header string) bool {
	switch header {
	case headerTypes, headerBody, headerSections:
		return true
	}
	return strings.HasPrefix(header, headerPrefix) && fieldOf(header) >= 0
}

func keyOf(m *frame.Message) ([]byte, error) {
	key := m.Annotations.Get(annotationKey)
	if key.IsNull() {
		return m.Annotations.Get(annotationRawKey).Bytes(), nil
	} else if key.Bytes() == nil {
		return nil, frame.Errorf(frame.InvalidField, "the annotation %s must be a string, and is a %s",
			annotationKey, key.Type())
	}
	return key.Bytes(), nil
}

// eventBuilder is an event that is being made from a message.
type eventBuilder struct {
	event event.Event
	types []byte
}

// eventOf gives an event that points into m's bytes.
func eventOf(m *frame.Message) (e event.Event, err error) {
	var d eventBuilder
	if d.event.Key, err = keyOf(m); err != nil {
		return e, err
	}
	if err := d.addApplication(m.Application); err != nil {
		return e, err
	}
	if err := d.addStandard(m.Properties); err != nil {
		return e, err
	}
	d.addReserved(headerTypes, d.types)
	d.addReserved(headerBody, d.setBody(m))
	sections, err := otherSections(m)
	d.addReserved(headerSections, base64.StdEncoding.AppendEncode(nil, sections))
	return d.event, err
}

func (d *eventBuilder) addReserved(name string, value []byte) {
	if len(value) > 0 {
		d.event.Headers = append(d.event.Headers, event.Header{Name: name, Value: value})
	}
}

func (d *eventBuilder) add(name string, text []byte, t, assumed codec.Type) {
	d.event.Headers = append(d.event.Headers, event.Header{Name: name, Value: text})
	if t == assumed {
		return
	}
	if len(d.types) > 0 {
		d.types = append(d.types, '&')
	}
	d.types = append(append(append(d.types, url.QueryEscape(name)...), '='), t...)
}

func (d *eventBuilder) addApplication(properties codec.Value) error {
	for key, value := range properties.Pairs() {
		name := key.Text()
		switch {
		case key.Type() != codec.String && key.Type() != codec.Symbol && key.Type() != codec.Binary:
			return frame.Errorf(frame.InvalidField, "the name of a property must be a string, and one is a %s",
				key.Type())
		case isReserved(name):
			return frame.Errorf(frame.InvalidField, "the property name %q is Weir's own", name)
		case len(d.event.Headers) == MaxHeaders:
			return frame.Errorf(frame.MessageSizeExceeded, "an event may have %d properties", MaxHeaders)
		}
		text, t := textOf(value)
		d.add(name, text, t, naturalType(text))
	}
	return nil
}

func (d *eventBuilder) addStandard(properties codec.Value) error {
	for i, fields := 0, properties.Fields(); i < len(standardFields) && fields.More(); i++ {
		value, field := fields.Next(), standardFields[i]
		if value.IsNull() {
			continue
		}
		text, t := textOf(value)
		if !field.takes(t) { // SDKs are loose about strings and symbols, and about the widths of numbers
			t = field.usual
			if !writeText(&codec.Writer{}, text, t) {
				return frame.Errorf(frame.InvalidField, "the message's %s cannot be this %s",
					field.header[len(headerPrefix):], value.Type())
			}
		}
		d.add(field.header, text, t, field.usual)
	}
	return nil
}

// setBody gives the value of headerBody.
func (d *eventBuilder) setBody(m *frame.Message) (form []byte) {
	switch {
	case len(m.Body) == 0:
	case m.BodyKind == frame.SectionData && len(m.Body) == 1:
		d.event.Body = m.Body[0].Bytes()
	case m.BodyKind == frame.SectionData:
		form, d.event.Body = []byte(bodyInParts), []byte{}
		for _, part := range m.Body {
			d.event.Body = append(d.event.Body, part.Bytes()...)
			form = strconv.AppendInt(append(form, ' '), int64(len(part.Bytes())), 10)
		}
	case m.Body[0].Type() == codec.String || m.Body[0].Type() == codec.Binary:
		form, d.event.Body = []byte(m.Body[0].Type()), m.Body[0].Bytes()
	default:
		form, d.event.Body = []byte(typeEncoded), codec.Encode(func(w *codec.Writer) { writeBody(w, m) })
	}
	return form
}

func writeBody(w *codec.Writer, m *frame.Message) {
	for _, section := range m.Body {
		w.Describe(m.BodyKind)
		w.Value(section)
	}
}

// otherSections encodes what headerSections holds, leaving out those that say nothing.
func otherSections(m *frame.Message) ([]byte, error) {
	if err := checkSections(m); err != nil {
		return nil, err
	}
	var w codec.Writer
	if fields := m.Header.Fields(); differsFromDefault(&fields) {
		writeSection(&w, frame.SectionHeader, m.Header)
	}
	for key := range m.Annotations.Pairs() {
		if !isHubAnnotation(key) {
			w.Describe(frame.SectionAnnotations)
			w.Map(func() { writeOwnAnnotations(&w, m.Annotations) })
			break
		}
	}
	writeSection(&w, frame.SectionFooter, m.Footer)
	return w.Bytes, nil
}

// differsFromDefault reports whether a header differs from the default, which some SDKs spell out.
func differsFromDefault(header *codec.Fields) bool {
	const usualPriority = 4
	durable, priority, ttl := header.Bool(), header.Or(usualPriority), header.Next()
	return durable || priority != usualPriority || !ttl.IsNull() || header.Bool() || header.Or(0) > 0
}

// checkSections refuses a header, annotations or a footer that SDKs cannot decode,
// since one such message would stop every reader of the partition.
func checkSections(m *frame.Message) error {
	if fields := m.Header.Fields(); fields.More() {
		for _, t := range [...]codec.Type{codec.Boolean, codec.Ubyte, codec.Uint, codec.Boolean, codec.Uint} {
			fields.Next(t)
		}
		if fields.Err() != nil || fields.More() {
			return frame.Errorf(frame.InvalidField,
				"the message's header does not have the standard's five fields and types")
		}
	}
	for _, annotations := range [...]codec.Value{m.Annotations, m.Footer} {
		for key := range annotations.Pairs() {
			if t := key.Type(); t != codec.Symbol && t != codec.String && t != codec.Ulong && t != codec.Long {
				return frame.Errorf(frame.InvalidField, "the key of an annotation must be a symbol, and one is a %s", t)
			}
		}
	}
	return nil
}

func writeSection(w *codec.Writer, section uint8, v codec.Value) {
	if !v.IsNull() {
		w.Describe(section)
		w.Value(v)
	}
}

func writeOwnAnnotations(w *codec.Writer, annotations codec.Value) {
	for key, value := range annotations.Pairs() {
		if !isHubAnnotation(key) {
			w.Value(key)
			w.Value(value)
		}
	}
}
