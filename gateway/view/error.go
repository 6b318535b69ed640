package view

import (
	"errors"
	"fmt"
)

// Code says what sort of error it is. Codes are stable.
type Code string

// The codes.
const (
	Invalid     Code = "invalid"     // the request is wrong
	Forbidden   Code = "forbidden"   // the caller may not do that
	NotFound    Code = "not_found"   // there is no such thing, or the caller may not see it
	Conflict    Code = "conflict"    // it is too late for that
	Overloaded  Code = "overloaded"  // try again later
	Unavailable Code = "unavailable" // the gateway is stopping, or its store is away
)

// Error is an error whose message is meant for the caller. No other reaches a chat.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of an error, which is Unavailable unless it has one.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Unavailable
}
