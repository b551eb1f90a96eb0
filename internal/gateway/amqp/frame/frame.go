// Package frame has what AMQP 1.0 builds from its types: frames, the
// performatives in them, and the sections of a message. It keeps no state.
//
// It decodes what a server is sent and encodes what a server sends. Lists are
// written to their full length, as Azure's SDK for Python takes that for granted.
package frame

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/weir/weir/internal/gateway/amqp/codec"
)

// The headers with which a layer of the protocol starts.
const (
	HeaderAMQP = "AMQP\x00\x01\x00\x00"
	HeaderSASL = "AMQP\x03\x01\x00\x00"
)

// MinSize is the size of frame that every peer must take.
const MinSize = 512

const (
	headerSize = 8
	typeSASL   = 1
)

// Frame is one that has been read.
type Frame struct {
	Channel uint16
	// Body points to one of this package's performatives. It is nil in a heartbeat.
	Body any
}

// Reader reads frames. What a frame points to is valid until the next is read.
type Reader struct {
	From   io.Reader
	buffer []byte
}

// Read gives an [*Error] if the frame is malformed or has more than maxSize bytes.
func (r *Reader) Read(maxSize uint32) (Frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r.From, header[:]); err != nil {
		return Frame{}, err
	}
	size, bodyAt, kind := binary.BigEndian.Uint32(header[:]), 4*uint32(header[4]), header[5]
	switch {
	case size > maxSize:
		return Frame{}, Errorf(FramingError, "a frame has %d bytes, and the limit is %d", size, maxSize)
	case bodyAt < headerSize || bodyAt > size || kind > typeSASL:
		return Frame{}, Errorf(FramingError, "% x is not the header of a frame", header)
	}
	r.buffer = slices.Grow(r.buffer[:0], int(size-headerSize))[:size-headerSize]
	if _, err := io.ReadFull(r.From, r.buffer); err != nil {
		return Frame{}, err
	}
	f := Frame{Channel: binary.BigEndian.Uint16(header[6:])}
	if bodyAt == size {
		return f, nil
	}
	var err error
	f.Body, err = decode(r.buffer[bodyAt-headerSize:], kind == typeSASL)
	return f, err
}

func decode(data []byte, sasl bool) (any, error) {
	v, payload, err := codec.Split(data)
	if err != nil {
		return nil, Errorf(DecodeError, "a frame cannot be read: %v", err)
	}
	code, list := describe(v)
	var body interface{ decode(*codec.Fields) }
	switch code {
	case codeOpen:
		body = &Open{}
	case codeBegin:
		body = &Begin{}
	case codeAttach:
		body = &Attach{}
	case codeFlow:
		body = &Flow{}
	case codeTransfer:
		body = &Transfer{Payload: payload}
	case codeDisposition:
		body = &Disposition{}
	case codeDetach:
		body = &Detach{}
	case codeEnd:
		body = &End{}
	case codeClose:
		body = &Close{}
	case codeSASLInit:
		body = &SASLInit{}
	}
	if body == nil || sasl != (code == codeSASLInit) {
		return nil, Errorf(DecodeError, "a frame holds no performative that a server takes")
	}
	fields := list.Fields()
	body.decode(&fields)
	if fields.Err() != nil {
		return nil, Errorf(DecodeError, "%s cannot be read: %v", names[code], fields.Err())
	}
	return body, nil
}

// Performative is the body of a frame that can be sent.
type Performative interface {
	code() uint8
	encode(*codec.Writer)
}

// Append writes a frame, or a heartbeat if p is nil.
func Append(w *codec.Writer, channel uint16, p Performative) {
	at := len(w.Bytes)
	w.Bytes = binary.BigEndian.AppendUint16(append(w.Bytes, 0, 0, 0, 0, headerSize/4, 0), channel)
	if p != nil {
		if p.code() >= codeSASLMechanisms {
			w.Bytes[at+5] = typeSASL
		}
		w.Describe(p.code())
		w.List(func() { p.encode(w) })
	}
	if t, ok := p.(*Transfer); ok {
		w.Bytes = append(w.Bytes, t.Payload...)
	}
	binary.BigEndian.PutUint32(w.Bytes[at:], uint32(len(w.Bytes)-at))
}
