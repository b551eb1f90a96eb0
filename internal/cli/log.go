package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

func newLogger(w io.Writer, format string, level slog.Level) (*slog.Logger, error) {
	switch format {
	case "json":
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level})), nil
	case "plain":
		out := &plainOutput{w: w}
		text := slog.NewTextHandler(&out.attributes, &slog.HandlerOptions{Level: level, ReplaceAttr: onlyAttributes})
		return slog.New(plainHandler{Handler: text, out: out}), nil
	}
	return nil, fmt.Errorf("--log must be plain or json, not %q", format)
}

// plainHandler writes for people: the time, the level and the message, and
// then the attributes as the text handler within it has them.
type plainHandler struct {
	slog.Handler
	out *plainOutput
}

type plainOutput struct {
	mu         sync.Mutex
	w          io.Writer
	attributes bytes.Buffer
}

func onlyAttributes(groups []string, attribute slog.Attr) slog.Attr {
	if len(groups) == 0 && (attribute.Key == slog.LevelKey || attribute.Key == slog.MessageKey) {
		return slog.Attr{}
	}
	return attribute
}

func (h plainHandler) Handle(ctx context.Context, record slog.Record) error {
	h.out.mu.Lock()
	defer h.out.mu.Unlock()
	at, message := record.Time, record.Message
	if strings.ContainsFunc(message, unicode.IsControl) {
		message = strconv.Quote(message)
	}
	record.Time = time.Time{} // which the text handler leaves out
	h.out.attributes.Reset()
	if err := h.Handler.Handle(ctx, record); err != nil {
		return err
	}
	line := fmt.Sprintf("%s %-5s %s  %s", at.Format(time.DateTime), record.Level, message, &h.out.attributes)
	_, err := io.WriteString(h.out.w, strings.TrimSpace(line)+"\n")
	return err
}

func (h plainHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return plainHandler{h.Handler.WithAttrs(attributes), h.out}
}

func (h plainHandler) WithGroup(name string) slog.Handler {
	return plainHandler{h.Handler.WithGroup(name), h.out}
}
