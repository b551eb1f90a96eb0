package frame

import "github.com/weir/weir/internal/gateway/amqp/codec"

// The descriptors of a message's sections, in the order in which they are sent.
const (
	SectionHeader = 0x70 + iota
	SectionDeliveryAnnotations
	SectionAnnotations
	SectionProperties
	SectionApplication
	SectionData
	SectionSequence
	SectionValue
	SectionFooter
)

// Message is a message's sections, without their descriptors. It points into the bytes that it was read from.
type Message struct {
	Header, Properties               codec.Value // lists
	Annotations, Application, Footer codec.Value // maps

	// BodyKind is SectionData, SectionSequence or SectionValue, or 0 if there is no body.
	BodyKind uint8
	Body     []codec.Value
}

// Parse reads a message into m, whose memory it uses again. Delivery
// annotations are for one hop only, and are dropped.
func (m *Message) Parse(data []byte) error {
	*m = Message{Body: m.Body[:0]}
	for len(data) > 0 {
		section, rest, err := codec.Split(data)
		if err != nil {
			return Errorf(DecodeError, "the message cannot be read: %v", err)
		}
		if err := m.add(describe(section)); err != nil {
			return err
		}
		data = rest
	}
	return nil
}

func (m *Message) add(code uint8, v codec.Value) error {
	into, want := new(codec.Value), codec.Map
	switch code {
	case SectionHeader:
		into, want = &m.Header, codec.List
	case SectionProperties:
		into, want = &m.Properties, codec.List
	case SectionAnnotations:
		into = &m.Annotations
	case SectionApplication:
		into = &m.Application
	case SectionFooter:
		into = &m.Footer
	case SectionDeliveryAnnotations:
	case SectionData:
		want = codec.Binary
	case SectionSequence:
		want = codec.List
	case SectionValue:
		want = v.Type()
	default:
		return Errorf(DecodeError, "the message holds something that is not a section")
	}
	isBody := code >= SectionData && code <= SectionValue
	// A body may have several sections of data, or several sequences, but only one value.
	bodyIsClosed := m.BodyKind != 0 && (m.BodyKind != code || code == SectionValue)
	switch {
	case v.Type() != want && !v.IsNull():
		return Errorf(DecodeError, "the section %s holds a %s", names[code], v.Type())
	case *into != nil, isBody && bodyIsClosed:
		return Errorf(DecodeError, "the section %s is one too many", names[code])
	case isBody:
		m.BodyKind, m.Body = code, append(m.Body, v)
	default:
		*into = v
	}
	return nil
}

// The places of some fields in the section of properties.
const (
	FieldMessageID     = 0
	FieldReplyTo       = 4
	FieldCorrelationID = 5
)

// Property gives a field of the section of properties.
func (m *Message) Property(field int) codec.Value {
	f := m.Properties.Fields()
	f.Skip(field)
	return f.Next()
}
