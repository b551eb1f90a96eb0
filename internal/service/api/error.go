package api

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/access"
)

// Code sorts errors by what the caller should do.
type Code string

// The codes.
const (
	Invalid      Code = "invalid"      // the request is wrong
	Unauthorized Code = "unauthorized" // its credentials are missing or no good
	Forbidden    Code = "forbidden"    // they are good, but not for this
	NotFound     Code = "not_found"    // it names what does not exist
	Conflict     Code = "conflict"     // it does not fit what is stored
	Fenced       Code = "fenced"       // the member has lost its place in the group
	TooLarge     Code = "too_large"
	Unsupported  Code = "unsupported"
	DiskFull     Code = "disk_full"
	// Throttled and Unavailable mean that the request had no effect, and may be made again.
	Throttled   Code = "throttled"
	Unavailable Code = "unavailable"
	Internal    Code = "internal"
)

// Error is a failure that keeps its code across HTTP.
type Error struct {
	Code       Code     `json:"code"`
	Message    string   `json:"message"`
	RetryAfter Duration `json:"retry_after,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an [Error].
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ErrorOf gives err as it travels.
func ErrorOf(err error) *Error {
	e := &Error{Code: Internal, Message: err.Error()}
	known, isKnown := errors.AsType[*Error](err)
	throttled, isThrottled := errors.AsType[*access.Throttled](err)
	switch {
	case isKnown:
		e.Code, e.RetryAfter = known.Code, known.RetryAfter
	case isThrottled:
		e.Code, e.RetryAfter = Throttled, Duration(throttled.RetryAfter)
	case errors.Is(err, access.ErrUnauthenticated), errors.Is(err, access.ErrRevoked):
		e.Code = Unauthorized
	case errors.Is(err, access.ErrForbidden):
		e.Code = Forbidden
	case errors.Is(err, access.ErrNoNamespace):
		e.Code = NotFound
	case errors.Is(err, access.ErrInvalid):
		e.Code = Invalid
	case errors.Is(err, access.ErrConflict):
		e.Code = Conflict
	}
	return e
}

// CodeOf gives the code of err, Internal if it has none, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return ErrorOf(err).Code
}
