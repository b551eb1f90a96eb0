package sinks

import "github.com/weir/weir/internal/jsonline"

// An encoder appends the records for one body: whole lines, the same for the
// same bodies. After an error the body is rejected, and dst is as it was.
type encoder func(dst, body []byte) ([]byte, error)

// appendLine is the [encoder] of one body a line.
func appendLine(dst, body []byte) ([]byte, error) { return jsonline.AppendLine(dst, body), nil }
