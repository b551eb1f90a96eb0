package pipelines

import (
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/secret"
	"github.com/weir/weir/pipelines/internal/report"
	"github.com/weir/weir/pipelines/internal/tree"
)

// checker implements flow.Checker for one part.
type checker struct {
	*scope
	entry tree.Entry // the part's kind and its settings
	// muted drops what the part says, since it would follow from a mistake that
	// is already reported. Its expressions are checked all the same.
	muted   bool
	secrets secret.Scrubber
}

func (c *checker) Errorf(key, format string, args ...any) {
	c.say(c.loader.report.Errorf, key, fmt.Sprintf(format, args...))
}

func (c *checker) Warnf(key, format string, args ...any) {
	c.say(c.loader.report.Warnf, key, fmt.Sprintf(format, args...))
}

func (c *checker) Resolve(path string) flow.Path {
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.loader.decoder.Folder, path)
	}
	return flow.Path(path)
}

func (c *checker) say(note func(report.Place, string, ...any), key, message string) {
	if !c.muted {
		note(c.entry.Follow(key).Key.Place, "%s", c.secrets.Text(c.entry.Value.Redact(message)))
	}
}

// build decodes a part's settings and calls its build function, which may be a
// user's own. It reports whether the part was free of mistakes.
func (k kind[Context, Product]) build(c *checker, context Context) (product Product, valid bool) {
	before := c.loader.report.Raised()
	value := reflect.New(k.Settings()).Elem()
	if !c.loader.decoder.Decode(c.entry, k.shape, value) {
		c.muted = true
	}
	c.secrets = secret.In(value)
	defer func() {
		if cause := recover(); cause != nil && c.loader.report.Raised() == before {
			c.Errorf("", "%q panicked while it was checked, which is a fault in its code: %v", k.Name, cause)
		}
	}()
	product = k.Build(value, context)
	return product, !c.muted && c.loader.report.Raised() == before
}
