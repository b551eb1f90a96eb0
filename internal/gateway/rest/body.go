package rest

import (
	"bytes"
	"io"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/service/api"
)

const (
	// MaxBodiesBytes bounds the bodies of all the requests that a door has in memory.
	MaxBodiesBytes = 4 * api.MaxRequestBytes
	// smallBody is the most that is not counted towards it, so that large requests never shut out small ones.
	smallBody = 16 << 10
)

// budget counts the bytes of request bodies that are in memory.
type budget struct{ used atomic.Int64 }

func (b *budget) release(bytes int64) {
	if bytes > 0 {
		b.used.Add(-bytes)
	}
}

// limitedBody reads a body within the limits.
type limitedBody struct {
	body  io.Reader
	call  *call
	total int64
}

func (r *limitedBody) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.total += int64(n)
	if r.total <= smallBody {
		return n, err
	}
	r.call.reserved += int64(n)
	used := r.call.door.bodies.used.Add(int64(n))
	switch {
	case r.total > api.MaxRequestBytes:
		return n, errTooLarge()
	case used > MaxBodiesBytes:
		return n, api.Errorf(api.Unavailable, "the hub has too many large requests at hand: try again")
	}
	return n, err
}

func errTooLarge() error {
	return api.Errorf(api.TooLarge, "a request may hold at most %d MB, also once it is decompressed",
		api.MaxRequestBytes>>20)
}

// body reads all of the request. A handler that changes anything does that
// first, which [client.Client] relies on.
func (c *call) body() (body []byte, err error) {
	switch encoding := strings.ToLower(c.Header.Get("Content-Encoding")); {
	case c.ContentLength > api.MaxRequestBytes:
		return nil, errTooLarge()
	case encoding == "gzip":
		var plain io.Reader
		packed := io.LimitReader(c.Body, api.MaxRequestBytes)
		if plain, err = gzip.NewReader(packed); err == nil {
			body, err = io.ReadAll(&limitedBody{body: plain, call: c})
		}
		_, _ = io.Copy(io.Discard, packed) // a client that is still sending would see a reset in place of the refusal
	case encoding != "" && encoding != "identity":
		return nil, api.Errorf(api.Unsupported, "Content-Encoding must be gzip or absent, not %q", encoding)
	case c.ContentLength >= 0 && c.ContentLength <= smallBody:
		body = make([]byte, c.ContentLength)
		_, err = io.ReadFull(c.Body, body)
	default:
		body, err = io.ReadAll(&limitedBody{body: c.Body, call: c})
	}
	isGzip := bytes.HasPrefix(body, []byte("\x1f\x8b\x08"))
	switch {
	case api.CodeOf(err) == api.Internal:
		return nil, api.Errorf(api.Invalid, "reading the request: %v", err)
	case err == nil && isGzip && strings.HasSuffix(c.Pattern, "/events"):
		return nil, api.Errorf(api.Invalid, "the body is compressed: say so with Content-Encoding: gzip")
	}
	return body, err
}

func withoutByteOrderMark(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

// decode reads a JSON body. An empty one is like {}.
func (c *call) decode(into any) error {
	body, err := c.body()
	body = withoutByteOrderMark(body)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	if _, err = event.Parse(body); err == nil { // which limits the nesting, as the decoder does not
		_, err = json.Parse(body, into, json.DisallowUnknownFields)
	}
	if err != nil {
		return api.Errorf(api.Invalid, "the request's JSON is wrong: %v", err)
	}
	return nil
}
