// Package browse scans a topic for the console: its newest events, those at
// some place, or a chart of them. Each scan does a bounded amount of work,
// whatever the topic's size or rate, and says what it left out.
package browse

import (
	"cmp"
	"context"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/pipelines"
)

// The most that one scan examines.
const (
	MaxEvents = 100_000
	MaxBytes  = 64 << 20
	MaxTime   = time.Second

	// MaxExpression bounds an expression, in bytes.
	MaxExpression = 4 << 10
)

// scan is the expressions of one request, and the work that it has done.
type scan struct {
	effort     api.Effort
	ctx        context.Context
	compiler   pipelines.Compiler
	layout     *event.Layout
	where      flow.Expr
	row        *event.Row
	compileErr error
	bytes      int       // read so far
	deadline   time.Time // counts from the first event
}

func newScan(ctx context.Context, parts []flow.Part, where string) *scan {
	s := &scan{ctx: ctx, layout: event.NewLayout()}
	s.compiler = pipelines.NewCompiler(s.layout, parts)
	s.where = s.compile("where", where)
	return s
}

// compile gives nil for no text. It must come before the first event.
func (s *scan) compile(name, text string) flow.Expr {
	if text == "" {
		return nil
	}
	if len(text) > MaxExpression {
		s.compileErr = api.Errorf(api.Invalid, "%s may have at most %d bytes", name, MaxExpression)
		return nil
	}
	expr, err := s.compiler.Compile(text, name)
	if err != nil {
		s.compileErr = cmp.Or(s.compileErr, api.Errorf(api.Invalid, "%s: %v", name, err))
	}
	return expr
}

// readLimitReached reports that no more may be read from the log.
func (s *scan) readLimitReached() bool { return s.bytes >= MaxBytes || s.ctx.Err() != nil }

// examineLimitReached reports that no more events may be examined.
func (s *scan) examineLimitReached() bool {
	outOfTime := s.effort.Examined > 0 && time.Until(s.deadline) < 0
	return s.effort.Examined >= MaxEvents || s.ctx.Err() != nil || outOfTime
}

// accepts loads e into the row, and applies the filter.
func (s *scan) accepts(e *event.Event) bool {
	if s.row == nil {
		s.row = s.layout.NewRow()
	}
	s.effort.Examined++
	if s.effort.Examined == 1 {
		s.deadline = time.Now().Add(MaxTime)
	}
	s.row.Load(e)
	if s.where == nil {
		return true
	}
	holds, err := s.where.Holds(s.row)
	return s.succeeded(err) && holds
}

// succeeded counts an expression's failure, and keeps the first cause.
func (s *scan) succeeded(err error) bool {
	if err != nil {
		s.effort.Failed++
		if s.effort.Failed == 1 {
			s.effort.Failure = err.Error()
		}
	}
	return err == nil
}

func (s *scan) summary() api.Effort {
	for _, field := range s.layout.Unseen() {
		s.effort.Unseen = append(s.effort.Unseen, field.Name())
	}
	return s.effort
}
