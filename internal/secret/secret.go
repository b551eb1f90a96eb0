// Package secret keeps the secrets of a part's settings out of what it says.
package secret

import (
	"context"
	"encoding/base64"
	"log/slog"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/engine/flow"
)

const (
	mask = "***"
	// minLength is the length below which a secret cannot be told from a message's own words.
	minLength = 4
)

var (
	// address also fits a URL that does not parse, which is when libraries quote it.
	address = regexp.MustCompile(`^([\w+.-]+://)(?:([^:@]*)(?::(.*))?@)?([^/?#@]*)`)
	// credential is an entry of a query or a connection string, such as password=….
	credential = regexp.MustCompile(`(?i)(?:pass\w*|pwd|secret|key|token|code|sig\w*)\s*=\s*(?:'([^']*)'|([^\s&;]+))`)
)

// Scrubber takes secrets out of text. The zero Scrubber knows of none.
type Scrubber struct{ replacer *strings.Replacer }

// In makes a scrubber for each [flow.Secret] in settings.
func In(settings reflect.Value) Scrubber {
	var pairs [][2]string
	hide := func(text, as string) {
		if len(text) >= minLength {
			quoted := strconv.Quote(text)
			pairs = append(pairs, [2]string{text, as}, [2]string{quoted[1 : len(quoted)-1], as})
		}
	}
	walk(settings, func(whole string) {
		whole = strings.TrimSpace(whole) // as it is used, when it came from a file with a line break
		shown, pieces := dissect(whole)
		hide(whole, shown)
		for _, piece := range pieces {
			plain, _ := url.PathUnescape(piece)
			for _, spelling := range []string{piece, plain, url.QueryEscape(plain)} {
				hide(spelling, mask)
			}
		}
	})
	if pairs == nil {
		return Scrubber{}
	}
	slices.SortStableFunc(pairs, func(a, b [2]string) int { return len(b[0]) - len(a[0]) })
	var flat []string
	for _, pair := range pairs {
		flat = append(flat, pair[:]...)
	}
	return Scrubber{strings.NewReplacer(flat...)}
}

// dissect gives what may be shown of a secret, and the pieces that must not be shown alone either.
func dissect(whole string) (shown string, pieces []string) {
	for _, entry := range credential.FindAllStringSubmatch(whole, -1) {
		pieces = append(pieces, entry[1]+entry[2])
	}
	if parts := address.FindStringSubmatch(whole); parts != nil {
		return parts[1] + parts[4], slices.Concat(pieces, parts[3:4], logins(whole))
	}
	if words := strings.Fields(whole); len(words) == 2 { // as in "Bearer TOKEN"
		pieces = append(pieces, words[1])
	}
	return mask, pieces
}

// logins gives a URL's password, and its login as HTTP's basic authentication spells it.
func logins(address string) []string {
	u, err := url.Parse(address)
	if err != nil || u.User == nil {
		return nil
	}
	password, _ := u.User.Password()
	return []string{password, base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))}
}

func walk(v reflect.Value, found func(string)) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[flow.Secret]() {
			found(v.String())
		}
	case reflect.Pointer:
		walk(v.Elem(), found)
	case reflect.Struct:
		for i := range v.NumField() {
			walk(v.Field(i), found)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			walk(item, found)
		}
	}
}

// Text gives text with no secret in it.
func (s Scrubber) Text(text string) string {
	if s.replacer == nil {
		return text
	}
	return s.replacer.Replace(text)
}

// Error gives an error that wraps err, and whose text has no secret in it.
func (s Scrubber) Error(err error) error {
	if err == nil || s.replacer == nil {
		return err
	}
	return scrubbed{s.Text(err.Error()), err}
}

type scrubbed struct {
	text  string
	cause error
}

func (e scrubbed) Error() string { return e.text }
func (e scrubbed) Unwrap() error { return e.cause }

// Logger gives a logger that writes no secret to next.
func (s Scrubber) Logger(next *slog.Logger) *slog.Logger {
	if s.replacer == nil {
		return next
	}
	return slog.New(handler{next.Handler(), s})
}

type handler struct {
	slog.Handler
	scrubber Scrubber
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, h.scrubber.Text(r.Message), r.PC)
	r.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(h.scrub(a))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for i, a := range attrs {
		attrs[i] = h.scrub(a)
	}
	return handler{h.Handler.WithAttrs(attrs), h.scrubber}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.scrubber}
}

func (h handler) scrub(a slog.Attr) slog.Attr {
	switch value := a.Value.Resolve(); value.Kind() {
	case slog.KindString, slog.KindAny, slog.KindGroup:
		return slog.String(a.Key, h.scrubber.Text(value.String()))
	}
	return a
}
