package frame

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/gateway/amqp/codec"
)

// Condition names a kind of error.
type Condition string

// The standard's conditions.
const (
	InternalError         Condition = "amqp:internal-error"
	NotFound              Condition = "amqp:not-found"
	Unauthorized          Condition = "amqp:unauthorized-access"
	DecodeError           Condition = "amqp:decode-error"
	ResourceLimitExceeded Condition = "amqp:resource-limit-exceeded"
	NotAllowed            Condition = "amqp:not-allowed"
	InvalidField          Condition = "amqp:invalid-field"
	NotImplemented        Condition = "amqp:not-implemented"
	PreconditionFailed    Condition = "amqp:precondition-failed"
	IllegalState          Condition = "amqp:illegal-state"
	FrameSizeTooSmall     Condition = "amqp:frame-size-too-small"
	ConnectionForced      Condition = "amqp:connection:forced"
	FramingError          Condition = "amqp:connection:framing-error"
	HandleInUse           Condition = "amqp:session:handle-in-use"
	UnattachedHandle      Condition = "amqp:session:unattached-handle"
	TransferLimitExceeded Condition = "amqp:link:transfer-limit-exceeded"
	MessageSizeExceeded   Condition = "amqp:link:message-size-exceeded"
	Stolen                Condition = "amqp:link:stolen"
)

// maxDescription keeps a frame with an error within MinSize.
const maxDescription = 380

// Error is an error as a peer is told of it.
type Error struct {
	Condition   Condition
	Description string
}

// Errorf makes an Error.
func Errorf(c Condition, format string, args ...any) *Error {
	return &Error{c, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return string(e.Condition) + ": " + e.Description }

func decodeError(v codec.Value) *Error {
	code, list := describe(v)
	if code != codeError {
		return nil
	}
	f := list.Fields()
	return &Error{Condition(f.Text()), f.Text()}
}

func (e *Error) encode(w *codec.Writer) {
	if e == nil {
		w.Null()
		return
	}
	w.Describe(codeError)
	w.List(func() {
		w.Symbol(string(e.Condition))
		w.String(strings.ToValidUTF8(e.Description[:min(len(e.Description), maxDescription)], ""))
		w.Null()
	})
}
