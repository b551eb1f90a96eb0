package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/engine/flow"
)

const (
	pollInterval = 100 * time.Millisecond
	// rotationGrace is how long a writer may take to finish its last line in a rotated file.
	rotationGrace = 5 * time.Second
	// activeTime is how long after its last change a file may be expected to get more.
	activeTime = time.Hour
	// maxHeld is the most files that are kept open while following.
	maxHeld = 128
)

type fileSource struct {
	path    string
	options Options
}

func (s fileSource) Finite() bool { return !s.options.Follow }

func (s fileSource) WithFields(names []string) flow.Source {
	s.options.Fields = names
	return s
}

// Merges implements [flow.Merger]: each file of a glob has an order of its own.
func (s fileSource) Merges() bool { return newPattern(s.path).glob }

// Piped implements [flow.Piped].
func (s fileSource) Piped() bool {
	info, err := os.Stat(s.path)
	return err == nil && !info.Mode().IsRegular()
}

func (s fileSource) Run(ctx context.Context, feed flow.Feed) error {
	if err := s.options.firstMistake(s.path); err != nil {
		return err
	}
	if info, err := os.Stat(s.path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; to read the files in it, add a glob such as /*.csv", s.path)
	} else if err == nil && !info.Mode().IsRegular() {
		open := func() (io.ReadCloser, error) { return os.Open(s.path) }
		return readStream(ctx, feed, s.path, s.options.formatOf(s.path), s.options, open)
	}
	bookmarks, err := decodeBookmarks(feed.Cursor())
	if err != nil {
		return err
	}
	r := &fileReader{pattern: newPattern(s.path), options: s.options, bookmarks: bookmarks, backlog: newBacklog(feed)}
	r.dirty = s.options.Follow && s.Merges() // the last run may have stored a backlog that is gone
	r.out = newBatch(feed, func() ([]byte, error) { return encodeBookmarks(r.bookmarks) })
	defer func() {
		for _, m := range r.bookmarks {
			m.release()
		}
	}()
	for {
		r.again = false
		err := r.pass(ctx)
		if r.dirty && !errors.As(err, &commitError{}) {
			r.dirty, err = false, errors.Join(err, r.out.commit())
		}
		if err != nil || !s.options.Follow && !r.again {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval + time.Duration(len(r.bookmarks))*100*time.Microsecond):
		}
	}
}

// fileReader reads the files of a pattern. Its bookmarks are the cursor; they move
// only together with the events that are added to out.
type fileReader struct {
	pattern   pattern
	options   Options
	bookmarks []*bookmark
	out       *batch
	// lastRemoved is the table of the last CSV file to be removed. Its types hold for the next, as in a spool folder.
	lastRemoved *table
	// What the files of a pass have in common. Each is worked out at most once in it.
	shared   func() inferredTypes
	textKeys func() map[string]bool
	backlog  *backlog

	dirty       bool // the bookmarks have changed in this pass
	again       bool // a file was swapped in the middle of this pass
	waiting     bool // it has been said that there is no file yet
	held        int
	done, total int64 // bytes, in this pass
}

// pass reads all that is new.
func (r *fileReader) pass(ctx context.Context) error {
	listed, err := r.pattern.list()
	if err != nil {
		return err
	}
	if len(listed) == 0 && !r.options.Follow {
		return r.pattern.errNothing()
	}
	if len(listed) == 0 && len(r.bookmarks) == 0 && !r.waiting {
		r.waiting = true
		r.out.feed.Logger().Warn(r.pattern.errNothing().Error() + "; waiting for it")
	}
	r.textKeys = sync.OnceValue(func() map[string]bool { return r.pattern.textKeys(listed) })
	s := matcher{reader: r, listed: listed, claimed: map[string]fileTask{}}
	if err := s.match(); err != nil {
		return err
	}
	if err := r.forgetLost(ctx, s.lost, len(listed) == 0); err != nil {
		return err
	}
	tasks := s.tasks()
	r.shared = sync.OnceValue(func() inferredTypes { return r.sharedTypes(ctx, tasks) })
	r.done = 0
	r.total = 0
	r.held = 0
	for _, t := range tasks {
		r.total += t.file.info.Size()
		if time.Since(t.file.info.ModTime()) > activeTime {
			t.bookmark.release()
		} else if t.bookmark.held != nil {
			r.held++
		}
	}
	r.dirty = r.backlog.reset(tasks) || r.dirty
	retired := map[*bookmark]bool{}
	for _, t := range tasks {
		r.backlog.inputs.From(t.file.name)
		if err := r.readTask(ctx, t); err != nil {
			return err
		}
		if r.again {
			break
		}
		r.backlog.done(t.file.name)
		r.done += t.file.info.Size()
		if !t.listed && t.bookmark.Done && time.Since(t.file.info.ModTime()) > activeTime {
			retired[t.bookmark] = true
		}
	}
	r.forget(retired)
	return nil
}

// forgetLost forgets bookmarks whose files are gone, after reading what is left of those
// that are still open. While there is no file at all, as when a disk is not
// mounted, the bookmarks are kept.
func (r *fileReader) forgetLost(ctx context.Context, lost []*bookmark, keep bool) error {
	gone := map[*bookmark]bool{}
	for _, m := range lost {
		path := r.pattern.path(m.Name)
		if m.held != nil {
			err := r.read(ctx, m, m.held, false)
			m.release()
			if !errors.Is(err, errOtherFile) && r.tolerate(ctx, m, err) != nil {
				return err
			}
		} else if keep {
			continue
		}
		if _, err := os.Stat(path); err != nil {
			r.lastRemoved = cmp.Or(m.Table, r.lastRemoved)
		} else if m.Offset > 0 && !m.Rotated {
			r.out.feed.Logger().Warn(path + " was replaced or truncated, and is read from its start")
		}
		gone[m] = true
	}
	r.forget(gone)
	return nil
}

func (r *fileReader) forget(gone map[*bookmark]bool) {
	r.dirty = r.dirty || len(gone) > 0
	r.bookmarks = slices.DeleteFunc(r.bookmarks, func(m *bookmark) bool { return gone[m] })
}

// readTask reads what is new in one file, and keeps it open if it is followed and still active.
func (r *fileReader) readTask(ctx context.Context, t fileTask) error {
	age := time.Since(t.file.info.ModTime())
	appendable := !compressed(t.file.name) && t.bookmark.Format != formatParquet
	mayBeWritten := t.listed || age < rotationGrace
	growing := r.options.Follow && appendable && mayBeWritten
	hold := r.options.Follow && t.bookmark.held == nil && r.held < maxHeld && age < activeTime
	lastRecordDue := t.bookmark.Waiting && !growing
	finished := t.bookmark.Done && !lastRecordDue && !hold
	if t.bookmark.unchanged(t.file.info) && (t.bookmark.failed || finished) {
		return nil
	}
	if t.bookmark.Offset == 0 && !t.bookmark.Rotated || r.options.Format != "" {
		t.bookmark.Format = r.options.formatOf(t.file.name)
	}
	file, err := os.Open(r.pattern.path(t.file.name))
	if err == nil {
		err = r.read(ctx, t.bookmark, file, growing)
		if err == nil && (hold || t.bookmark.held != nil) {
			if hold {
				r.held++
			}
			t.bookmark.release()
			t.bookmark.held = file
		} else {
			file.Close()
		}
	}
	if errors.Is(err, errOtherFile) || errors.Is(err, fs.ErrNotExist) {
		r.again, t.bookmark.Stamp.Modified = true, 0
		return nil
	}
	t.bookmark.failed = err != nil && !errors.Is(err, fs.ErrPermission)
	if t.bookmark.failed && t.bookmark.Offset == 0 {
		t.bookmark.Stamp = stampOf(t.file.info)
	}
	return r.tolerate(ctx, t.bookmark, err)
}

// tolerate reports a bad file while following, where it must not hold up the others.
func (r *fileReader) tolerate(ctx context.Context, m *bookmark, err error) error {
	if err == nil || !r.options.Follow || ctx.Err() != nil || errors.As(err, &commitError{}) {
		return err
	}
	if warned := m.warnings(); !warned[err.Error()] {
		warned[err.Error()] = true
		r.out.feed.Logger().Warn(err.Error() + "; it is tried again when it changes")
	}
	return nil
}

// read publishes the records of file from m on.
func (r *fileReader) read(ctx context.Context, m *bookmark, file *os.File, growing bool) error {
	path := r.pattern.path(m.Name)
	text, err := m.resume(file, m.Name)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer text.close()
	in := textReader{
		position: &m.position, name: path, format: m.Format, options: r.options,
		out: r.out, growing: growing, warned: m.warnings(),
	}
	in.shared, in.folders = r.shared, r.folderFields(m)
	if text.decoded == nil {
		in.sizeHint = text.raw.Size() - m.Offset + 1
	}
	in.onRead = func() error {
		if !r.options.Follow {
			r.out.feed.Progress(min(r.done+text.done(), r.total), r.total)
		}
		return nil
	}
	before := m.Offset
	err = in.run(ctx, text)
	m.Done, m.Waiting = err == nil, growing
	r.dirty = r.dirty || m.Offset != before || !r.options.Follow
	return err
}
