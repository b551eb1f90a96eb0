package rest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/admin"
)

// call is a request that has been let in. A handler returns an error only if it has written nothing.
type call struct {
	w http.ResponseWriter
	*http.Request
	admin admin.Admin
}

// body reads all of the request. A handler that changes anything does that
// first, which [admin.Client] relies on.
func (c call) body() ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, admin.MaxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, admin.Errorf(admin.TooLarge, "a request may hold at most %d MB", admin.MaxRequestBytes>>20)
	}
	if err != nil {
		return nil, admin.Errorf(admin.Invalid, "reading the request: %v", err)
	}
	return body, nil
}

// decode reads a JSON body. An empty one is like {}.
func (c call) decode(into any) error {
	body, err := c.body()
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	rest, err := json.Parse(body, into, json.DisallowUnknownFields)
	switch {
	case err != nil:
		return admin.Errorf(admin.Invalid, "the request's JSON is wrong: %v", err)
	case len(rest) > 0:
		return admin.Errorf(admin.Invalid, "the request has more than one JSON value")
	}
	return nil
}

// flag reads a query parameter that is false when absent, and true when it has no value.
func (c call) flag(name string) (bool, error) {
	query := c.URL.Query()
	if query.Get(name) == "" {
		return query.Has(name), nil
	}
	on, err := strconv.ParseBool(query.Get(name))
	if err != nil {
		return false, admin.Errorf(admin.Invalid, "%s must be true or false, not %q", name, query.Get(name))
	}
	return on, nil
}

// number reads a query parameter of at most so many bits. It is nil when absent.
func (c call) number(name string, bits int) (*uint64, error) {
	text := c.URL.Query().Get(name)
	if text == "" {
		return nil, nil
	}
	n, err := strconv.ParseUint(text, 10, bits)
	if err != nil {
		return nil, admin.Errorf(admin.Invalid, "%s must be a whole number from 0 on, not %q", name, text)
	}
	return &n, nil
}

func (c call) partition() (*int32, error) {
	n, err := c.number("partition", 31)
	if n == nil {
		return nil, err
	}
	return new(int32(*n)), nil
}

// reply sends result, unless err is set.
func (c call) reply(status int, result any, err error) error {
	if err == nil {
		writeJSON(c.w, status, result)
	}
	return err
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // nobody is left to tell
}

func writeError(w http.ResponseWriter, status int, err error) { writeJSON(w, status, failure(err)) }

func failure(err error) admin.Remark {
	return admin.Remark{Error: &admin.Error{Code: admin.CodeOf(err), Message: err.Error()}}
}

func statusOf(err error) int {
	switch admin.CodeOf(err) {
	case admin.Invalid:
		return http.StatusBadRequest
	case admin.NotFound:
		return http.StatusNotFound
	case admin.Conflict:
		return http.StatusConflict
	case admin.TooLarge:
		return http.StatusRequestEntityTooLarge
	case admin.Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
