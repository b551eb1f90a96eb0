// Package browse looks into a topic for a person: its newest events, those at
// some place, or a chart of them. Each look does a bounded amount of work,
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

// The most that one look examines.
const (
	MaxEvents = 100_000
	MaxBytes  = 64 << 20
	MaxTime   = time.Second

	// MaxExpression bounds an expression, in bytes.
	MaxExpression = 4 << 10
)

// scan is the expressions of one request, and the work that it has done.
type scan struct {
	api.Effort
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
	l := &scan{ctx: ctx, layout: event.NewLayout()}
	l.compiler = pipelines.NewCompiler(l.layout, parts)
	l.where = l.compile("where", where)
	return l
}

// compile gives nil for no text. It must come before the first event.
func (l *scan) compile(name, text string) flow.Expr {
	if text == "" {
		return nil
	}
	if len(text) > MaxExpression {
		l.compileErr = api.Errorf(api.Invalid, "%s may have at most %d bytes", name, MaxExpression)
		return nil
	}
	expr, err := l.compiler.Compile(text, name)
	if err != nil {
		l.compileErr = cmp.Or(l.compileErr, api.Errorf(api.Invalid, "%s: %v", name, err))
	}
	return expr
}

// readLimitReached reports that no more may be read, and spent that no more may be examined.
func (l *scan) readLimitReached() bool { return l.bytes >= MaxBytes || l.ctx.Err() != nil }

func (l *scan) examineLimitReached() bool {
	return l.Examined >= MaxEvents || l.ctx.Err() != nil || l.Examined > 0 && time.Until(l.deadline) < 0
}

// accepts loads e into the row, and applies the filter.
func (l *scan) accepts(e *event.Event) bool {
	if l.row == nil {
		l.row = l.layout.NewRow()
	}
	if l.Examined++; l.Examined == 1 {
		l.deadline = time.Now().Add(MaxTime)
	}
	l.row.Load(e)
	if l.where == nil {
		return true
	}
	holds, err := l.where.Holds(l.row)
	return l.succeeded(err) && holds
}

func (l *scan) succeeded(err error) bool {
	if err != nil {
		if l.Failed++; l.Failed == 1 {
			l.Failure = err.Error()
		}
	}
	return err == nil
}

func (l *scan) effort() api.Effort {
	for _, field := range l.layout.Unseen() {
		l.Unseen = append(l.Unseen, field.Name())
	}
	return l.Effort
}
