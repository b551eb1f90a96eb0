package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weir/weir/engine/flow"
)

const (
	// gatherTime is how long input that has come waits for more to share its commit.
	gatherTime = 10 * time.Millisecond
	// sampleWait is how long CSV waits for the rows that its types are inferred from.
	sampleWait = time.Second
)

type stdinSource struct{ options Options }

func (stdinSource) Finite() bool { return true }
func (stdinSource) Piped() bool  { return true }

func (s stdinSource) WithFields(names []string) flow.Source {
	s.options.Fields = names
	return s
}

func (s stdinSource) Run(ctx context.Context, feed flow.Feed) error {
	if err := s.options.firstMistake(""); err != nil {
		return err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(feed.Stdin()), nil }
	return readStream(ctx, feed, "stdin", s.options.formatOf(""), s.options, open)
}

// readStream reads input that can be read only once, and so has no cursor.
func readStream(
	ctx context.Context, feed flow.Feed, name string, f format, o Options, open func() (io.ReadCloser, error),
) error {
	if f == formatParquet {
		return fmt.Errorf("%s: %w", name, errParquetStream)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &pipe{ctx: ctx, chunks: make(chan []byte, 64)}
	go func() {
		defer close(p.chunks)
		p.err = p.pump(name, open)
	}()

	out := newBatch(feed, func() ([]byte, error) { return nil, nil })
	r := textReader{position: &position{}, name: name, format: f, options: o, out: out, warned: map[string]bool{}}
	r.onRead = func() error {
		if out.size == 0 {
			return nil
		}
		return out.commit()
	}
	err := r.run(ctx, p)
	if errors.As(err, &commitError{}) {
		return err
	}
	return errors.Join(err, out.commit())
}

// pipe reads in the background, since a blocked read cannot be called off.
type pipe struct {
	ctx    context.Context
	chunks chan []byte
	err    error // set before chunks is closed
	rest   []byte
	waited time.Duration // for input, since its first byte or the last pause
}

func (p *pipe) pump(name string, open func() (io.ReadCloser, error)) error {
	raw, err := open()
	if err != nil {
		return err
	}
	defer raw.Close()
	text, err := newDecodedText(raw, name)
	if err != nil {
		return err
	}
	defer text.close()
	var space []byte
	for err == nil {
		if len(space) == 0 {
			space = make([]byte, 64<<10)
		}
		var n int
		n, err = text.Read(space)
		select {
		case p.chunks <- space[:n]:
			space = space[n:]
		case <-p.ctx.Done():
			return p.ctx.Err()
		}
	}
	return err
}

// Read gathers what comes within a moment, and gives [errPaused] each time that
// it has waited for input for sampleWait in all.
func (p *pipe) Read(dst []byte) (n int, err error) {
	if len(p.rest) == 0 {
		var timeout <-chan time.Time
		start := time.Now()
		if p.waited > 0 {
			timeout = time.After(sampleWait - p.waited)
		}
		if err := p.receive(timeout); err != nil {
			p.waited = 0
			return 0, err
		}
		if timeout != nil {
			p.waited += time.Since(start)
		}
	}
	gathered := time.After(gatherTime)
	for err == nil {
		copied := copy(dst[n:], p.rest)
		n += copied
		p.rest = p.rest[copied:]
		if n == len(dst) {
			return n, nil
		}
		err = p.receive(gathered)
	}
	if errors.Is(err, errPaused) {
		p.waited += gatherTime
		if p.waited < sampleWait {
			return n, nil
		}
		p.waited = 0
	}
	return n, err
}

func (p *pipe) receive(timeout <-chan time.Time) error {
	select {
	case chunk, ok := <-p.chunks:
		p.rest = chunk
		if !ok {
			return p.err
		}
		return nil
	case <-timeout:
		return errPaused
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}
