package records

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

var errKilled = errors.New("killed")

// store is a [flow.Feed] that keeps only what was committed.
type store struct {
	maxSize int
	stdin   io.Reader
	killAt  int // the commit that fails, counting down; 0 for none

	queued      [][]byte
	queuedSkips []string

	mu     sync.Mutex
	cursor []byte
	bodies [][]byte
	skips  []string
	log    bytes.Buffer
}

func (s *store) Cursor() []byte        { return s.cursor }
func (s *store) Logger() *slog.Logger  { return slog.New(slog.NewTextHandler(s, nil)) }
func (s *store) Add(e event.Event)     { s.queued = append(s.queued, e.Body) }
func (s *store) Sync() error           { return nil }
func (s *store) Progress(int64, int64) {}
func (s *store) Stdin() io.Reader      { return s.stdin }

func (s *store) MaxSize() int {
	if s.maxSize == 0 {
		return 1 << 20
	}
	return s.maxSize
}

func (s *store) Skip(place string, cause error) {
	s.queuedSkips = append(s.queuedSkips, fmt.Sprintf("%s: %v", filepath.Base(place), cause))
}

func (s *store) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *store) Commit(cursor []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	queued, skips := s.queued, s.queuedSkips
	s.queued, s.queuedSkips = nil, nil
	if s.killAt--; s.killAt == 0 {
		return errKilled
	}
	s.cursor, s.bodies, s.skips = cursor, append(s.bodies, queued...), append(s.skips, skips...)
	return nil
}

// take returns the bodies that were committed since the last call.
func (s *store) take() (bodies []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, body := range s.bodies {
		bodies = append(bodies, string(body))
	}
	s.bodies = nil
	return bodies
}

func (s *store) said(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.log.String()+strings.Join(s.skips, "\n"), text)
}

// expect runs source to its end, and checks what it added.
func (s *store) expect(t *testing.T, source flow.Source, want ...string) {
	t.Helper()
	if err := source.Run(t.Context(), s); err != nil {
		t.Fatal(err)
	}
	if got := s.take(); !slices.Equal(got, want) {
		t.Fatalf("got  %.300q\nwant %.300q", got, want)
	}
}

// start runs source in the background until stop is called.
func (s *store) start(t *testing.T, source flow.Source) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- source.Run(ctx, s) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("the source ended with %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// await waits for as many bodies as are wanted, and checks them.
func (s *store) await(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	eventually(t, func() bool { got = append(got, s.take()...); return len(got) >= len(want) })
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened")
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pack compresses text as the extension of name says.
func pack(name, text string) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser
	switch extension(name) {
	case "gz":
		w, _ = gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	case "zst":
		w, _ = zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest))
	default:
		return []byte(text)
	}
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.Bytes()
}

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, pack(name, text), 0o666))
	return path
}

func add(t *testing.T, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	must(t, err)
	defer file.Close()
	_, err = file.Write(pack(path, text))
	must(t, err)
}
