package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

const (
	barDelay = 300 * time.Millisecond // quick work shows no bar
	barSteps = 10_000
)

// console is the process's output: results on stdout, and all else on stderr,
// where a terminal also gets a progress bar.
type console struct {
	stdout, stderr io.Writer
	// readerGone is set when stdout is a pipe that was closed, as by head.
	// The command then ends, and nothing more is said.
	readerGone atomic.Bool

	mu       sync.Mutex
	barLabel string    // empty when no bar is wanted
	barFrom  time.Time // when the work began
	progress *mpb.Progress
	bar      *mpb.Bar
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func newConsole(cancel func()) *console {
	signal.Ignore(syscall.SIGPIPE) // so that the store is closed and a throwaway one removed
	c := &console{}
	onTerminal := isTerminal(os.Stdout)
	c.stdout = writerFunc(func(p []byte) (int, error) {
		if onTerminal {
			c.endBar() // results show progress well enough
		}
		n, err := os.Stdout.Write(p)
		if errors.Is(err, syscall.EPIPE) {
			c.readerGone.Store(true)
			cancel()
		}
		return n, err
	})
	c.stderr = writerFunc(c.writeStderr)
	return c
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func (c *console) writeStderr(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readerGone.Load() {
		return len(p), nil
	}
	c.eraseBar() // the next step draws it again, below
	return os.Stderr.Write(p)
}

// sayf writes a line that is not a result.
func (c *console) sayf(format string, args ...any) { fmt.Fprintf(c.stderr, format+"\n", args...) }

// startBar reports whether there is a terminal to show a bar on.
func (c *console) startBar(label string) bool {
	if !isTerminal(os.Stderr) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.barLabel, c.barFrom = label, time.Now()
	return true
}

func (c *console) moveBar(done, total int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.barLabel == "" || total <= 0 || time.Since(c.barFrom) < barDelay {
		return
	}
	if c.bar == nil {
		c.progress = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
		c.bar = c.progress.AddBar(barSteps,
			mpb.PrependDecorators(decor.Name(c.barLabel)),
			mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpaceR),
				decor.NewAverageETA(decor.ET_STYLE_GO, c.barFrom, nil)))
	}
	// The bar stops short of its end, as only endBar may take it away.
	c.bar.SetCurrent(min(int64(float64(done)/float64(total)*barSteps), barSteps-1))
}

func (c *console) endBar() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.barLabel = ""
	c.eraseBar()
}

func (c *console) eraseBar() {
	if c.bar != nil {
		c.bar.Abort(true)
		c.progress.Wait()
		c.bar, c.progress = nil, nil
	}
}
