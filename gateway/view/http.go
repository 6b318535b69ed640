package view

import "net/http"

// Unauthorized means that a request over HTTP has no valid token.
const Unauthorized Code = "unauthorized"

// HTTPStatus is the status that an error with this code is sent with.
func (c Code) HTTPStatus() int {
	switch c {
	case Invalid:
		return http.StatusBadRequest
	case Unauthorized:
		return http.StatusUnauthorized
	case Forbidden:
		return http.StatusForbidden
	case NotFound:
		return http.StatusNotFound
	case Conflict:
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}
