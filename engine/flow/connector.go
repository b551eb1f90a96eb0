package flow

import "log/slog"

// Secret is a text setting that holds a password or key, or a URL or connection
// string that may. Weir takes it, and the passwords inside it, out of all that
// the connector logs, returns as an error or gives as a cause.
type Secret string

// Host is what Weir gives every running connector.
type Host interface {
	// Cursor is the last cursor that was stored, or nil at the first start.
	Cursor() []byte
	Logger() *slog.Logger
}
