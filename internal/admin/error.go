package admin

import (
	"errors"
	"fmt"
)

// Code sorts errors by what the caller should do.
type Code string

// The codes.
const (
	Invalid  Code = "invalid"   // the request is wrong
	NotFound Code = "not_found" // it names what does not exist
	Conflict Code = "conflict"  // it does not fit what is stored
	TooLarge Code = "too_large"
	// Unavailable means that the request had no effect, and may be made again.
	Unavailable Code = "unavailable"
	Internal    Code = "internal"
)

// Error is a failure that keeps its code across HTTP.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an [Error].
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// CodeOf gives the code of the [Error] in err, Internal if there is none, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Code
	}
	return Internal
}
