// Package console serves the web console: static files, which call the public
// API from the browser with the rights of whoever signs in.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed static
var static embed.FS

// policy lets the page run its own files and ask its own hub, and nothing else.
// Trusted types, with no way to make one, make the browser refuse any text that a script would have it parse as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Serve answers a request for one of the console's files, and reports whether it was one.
func Serve(w http.ResponseWriter, r *http.Request) bool {
	name, ours := strings.CutPrefix(r.URL.Path, "/console/")
	if r.URL.Path == "/" {
		name, ours = "index.html", true
	}
	if !ours || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	content, err := static.ReadFile("static/" + name)
	if err != nil { // there may be a topic named console
		return false
	}
	header := w.Header()
	header.Set("Content-Type", contentType(name))
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return true
}

// contentType does not ask the system, whose table may call a script plain text.
func contentType(name string) string {
	return map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}[path.Ext(name)] + "; charset=utf-8"
}
