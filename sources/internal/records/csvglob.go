package records

import (
	"context"
	"errors"
	"os"
)

// inferredTypes are the types that the files of a pattern share, by the columns' folded names.
type inferredTypes map[string]inferredType

// sharedTypes infers types together for the CSV files whose reading is yet to start. A
// column that an earlier file has given a type keeps it, since rows have gone out so.
func (r *fileReader) sharedTypes(ctx context.Context, tasks []fileTask) inferredTypes {
	shared := inferredTypes{}
	shared.keep(r.lastRemoved)
	var unread []fileTask
	for _, t := range tasks {
		if t.bookmark.Table == nil && t.bookmark.Format.tabular() {
			unread = append(unread, t)
		}
		shared.keep(t.bookmark.Table)
	}
	if len(unread) < 2 {
		return shared
	}
	tallies, names := map[string]cellCounts{}, map[string]string{}
	for _, t := range unread {
		s := r.peek(ctx, t)
		if s == nil {
			continue
		}
		for i, c := range s.table.Columns {
			name := fold(c.Name)
			sum := tallies[name]
			sum.add(s.stats[i].cellCounts)
			tallies[name], names[name] = sum, c.Name
		}
	}
	for name, sum := range tallies {
		if _, known := shared[name]; !known {
			shared[name] = sum.inferType(names[name])
		}
	}
	return shared
}

func (v inferredTypes) keep(t *table) {
	if t == nil {
		return
	}
	for _, c := range t.Columns {
		if _, known := v[fold(c.Name)]; c.Judged && !known {
			v[fold(c.Name)] = c.inferredType
		}
	}
}

var errSampled = errors.New("the sample is whole")

// peek samples a file and publishes nothing. If the file is at fault it gives nil, and reading it will say why.
func (r *fileReader) peek(ctx context.Context, t fileTask) (s *sample) {
	file, err := os.Open(r.pattern.path(t.file.name))
	if err != nil {
		return nil
	}
	defer file.Close()
	text, err := openText(file, t.file.name, t.bookmark.Format, t.file.info.Size())
	if err != nil {
		return nil
	}
	defer text.close()
	in := textReader{
		position: &position{}, format: t.bookmark.Format, options: r.options, out: &batch{target: blockSize},
		growing: r.options.Follow, sizeHint: t.file.info.Size(), onRead: func() error { return nil },
	}
	_ = in.feed(ctx, text, func(text []byte, end ending) (used int, err error) {
		used = padding(text)
		s, err = in.takeSample(text[used:], end)
		if s != nil {
			return used, errSampled
		}
		return used, err
	})
	return s
}
