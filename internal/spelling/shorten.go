package spelling

import "strings"

// Shorten cuts text that has over most bytes, between two characters, and marks the cut.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
