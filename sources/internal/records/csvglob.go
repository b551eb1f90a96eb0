package records

import (
	"context"
	"errors"
	"os"
)

// verdicts are the types that the files of a pattern share, by the columns' folded names.
type verdicts map[string]verdict

// sharedTypes judges together the CSV files whose reading is yet to start. A
// column that an earlier file has given a type keeps it, since rows have gone out so.
func (r *fileReader) sharedTypes(ctx context.Context, tasks []task) verdicts {
	shared := verdicts{}
	shared.keep(r.departed)
	var unread []task
	for _, t := range tasks {
		if t.Table == nil && t.Format.tabular() {
			unread = append(unread, t)
		}
		shared.keep(t.Table)
	}
	if len(unread) < 2 {
		return shared
	}
	tallies, names := map[string]tally{}, map[string]string{}
	for _, t := range unread {
		s := r.peek(ctx, t)
		if s == nil {
			continue
		}
		for i, c := range s.Columns {
			name := fold(c.Name)
			sum := tallies[name]
			sum.add(s.evidence[i].tally)
			tallies[name], names[name] = sum, c.Name
		}
	}
	for name, sum := range tallies {
		if _, known := shared[name]; !known {
			shared[name] = sum.verdict(names[name])
		}
	}
	return shared
}

func (v verdicts) keep(t *table) {
	if t == nil {
		return
	}
	for _, c := range t.Columns {
		if _, known := v[fold(c.Name)]; c.Judged && !known {
			v[fold(c.Name)] = c.verdict
		}
	}
}

var errSampled = errors.New("the sample is whole")

// peek samples a file and publishes nothing. If the file is at fault it gives nil, and reading it will say why.
func (r *fileReader) peek(ctx context.Context, t task) (s *sample) {
	file, err := os.Open(r.pattern.path(t.name))
	if err != nil {
		return nil
	}
	defer file.Close()
	text, err := openText(file, t.name, t.Format, t.info.Size())
	if err != nil {
		return nil
	}
	defer text.close()
	in := reading{
		position: &position{}, format: t.Format, options: r.options, out: &batch{target: blockSize},
		growing: r.options.Follow, sizeHint: t.info.Size(), onRead: func() error { return nil },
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
