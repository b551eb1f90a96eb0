package bucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/weir/weir/engine/flow"
)

const (
	// A request may take requestTimeout, and a second more for each slowestRate bytes.
	requestTimeout, slowestRate = 30 * time.Second, 128 << 10
	// attempts is how often a client tries a request, before Weir's own backoff takes over.
	attempts, maxPause = 3, 500 * time.Millisecond
)

// remote is what the object stores have in common.
type remote struct {
	top, root string // as s3://bucket/ and prefix/
	// explain gives the HTTP status of a client's error, or 0 if there was no reply, and its cause.
	explain func(error) (status int, cause error)
}

func (r remote) Root() string { return r.root }

func (remote) Stage(string) (*os.File, error) {
	file, err := os.CreateTemp("", "weir-capture-")
	if err == nil {
		_ = os.Remove(file.Name()) // so that it goes with the process, where the system allows that
	}
	return file, err
}

// call bounds one request, and sorts its error by what the caller should do.
func (r remote) call(ctx context.Context, verb, name string, bytes int64, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+time.Duration(bytes/slowestRate)*time.Second)
	defer cancel()
	err := do(ctx)
	if err == nil {
		return nil
	}
	status, cause := r.explain(err)
	if transport, ok := errors.AsType[*url.Error](cause); ok {
		cause = transport.Err // without the clients' long preambles
	}
	noReply := status < http.StatusMultipleChoices // or one that broke off
	switch {
	case status == http.StatusNotFound:
		cause = fmt.Errorf("%w: %w", fs.ErrNotExist, cause)
	case noReply || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		cause = fmt.Errorf("%w: %w", flow.ErrUnavailable, cause)
	}
	return fmt.Errorf("%s %s%s: %w", verb, r.top, name, cause)
}

func refused(status int, code string) error {
	return fmt.Errorf("the store answered %d %s", status, code)
}
