// Package folds turns the rows of a window into its result: totals for the
// aggregate step, a ranking for top. Package windows decides when.
package folds

import (
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/operators/internal/windows"
)

// WindowFields are the fields in which a result describes its window. Those that do not apply are nil.
type WindowFields struct{ Start, End, Final *event.Field }

func (m WindowFields) setFinal(row *event.Row, span windows.Span) {
	if m.Final != nil {
		row.Set(m.Final, event.Bool(!span.Early))
	}
}
