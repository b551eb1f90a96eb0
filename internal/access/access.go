// Package access is the gate that every door asks: who a client is, what it may
// do, and how fast. It knows no protocol.
//
// A door hands [Credentials] to its [Gate] and gets a [Grant]. It then asks the
// grant before each operation: [Grant.Publish] to store events, [Grant.Allow]
// for all else, and [Grant.Wait] and [Grant.Sent] around what it hands out.
// For a connection or stream that lasts, it calls [Grant.Watch].
package access

import (
	"errors"
	"fmt"
	"time"
)

// Right is something that a policy allows.
type Right string

// The rights. As in Azure, Manage includes the other two.
const (
	Send   Right = "send"
	Listen Right = "listen"
	Manage Right = "manage"
)

// Every refusal but [Throttled] wraps one of these. None quotes a secret.
var (
	// ErrUnauthenticated means that the credentials are missing, wrong, expired or withdrawn.
	ErrUnauthenticated = errors.New("not authenticated")
	// ErrRevoked means that the publisher has been revoked.
	ErrRevoked = errors.New("revoked")
	// ErrForbidden means that the credentials are good, but not for this.
	ErrForbidden = errors.New("not allowed")
	// ErrNoNamespace means that the namespace is not behind this gate.
	ErrNoNamespace = errors.New("no such namespace")
	// ErrInvalid means that the request is wrong in itself.
	ErrInvalid = errors.New("invalid request")
	// ErrConflict means that the request does not fit the present state.
	ErrConflict = errors.New("conflict")
)

// refusal is an error of one kind, whose message does not repeat the kind.
type refusal struct {
	kind    error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// Throttled means that nothing was stored, as the namespace is over its throughput units.
type Throttled struct {
	Units int
	// RetryAfter is when the same events will fit, unless others come first.
	RetryAfter time.Duration
}

func (t *Throttled) Error() string {
	return fmt.Sprintf("the namespace takes %d events or %d MB a second (throughput_units: %d): try again in %s",
		t.Units*UnitEventsIn, t.Units*UnitBytesIn>>20, t.Units, t.RetryAfter)
}
