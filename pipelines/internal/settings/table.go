package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Markdown describes the values of the shape: the short forms, and a table of the keys.
func (s *Shape) Markdown() string {
	for s.elem != nil && len(s.Keys()) > 0 {
		s = s.elem
	}
	var page strings.Builder
	if s.class != object {
		fmt.Fprintf(&page, "Takes %s.\n\n", s.summary())
	}
	for _, f := range s.fields {
		switch {
		case len(f.takes) == 0:
		case f.key == "":
			fmt.Fprintf(&page, "%s\n\n", strings.TrimSpace("Takes "+f.summary()+". "+sentence(f.doc)))
		default:
			fmt.Fprintf(&page, "The value of `%s` may stand alone.\n\n", f.key)
		}
	}
	if len(s.Keys()) > 0 {
		page.WriteString("| Key | Value | Default | Meaning |\n|---|---|---|---|\n")
		s.rows(&page, "")
		page.WriteString("\n")
	}
	return page.String()
}

func (s *Shape) rows(page *strings.Builder, prefix string) {
	if s.elem != nil {
		s.elem.rows(page, prefix)
	}
	cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
	for _, f := range s.fields {
		if f.key == "" {
			continue
		}
		initial := ""
		switch {
		case f.required:
			initial = "required"
		case f.initial != "":
			initial = "`" + f.initial + "`"
		}
		fmt.Fprintf(page, "| `%s%s` | %s | %s | %s |\n", prefix, f.key, cell(f.summary()), cell(initial), cell(sentence(f.doc)))
		f.rows(page, prefix+f.key+".")
	}
}

// summary is String with the choices and bounds spelt out.
func (s *Shape) summary() string {
	switch {
	case s.class == list:
		return s.elem.summary() + ", or a list of them"
	case len(s.enum) > 0 && s.class <= word:
		return "`" + strings.Join(s.enum, "`, `") + "`"
	case s.bounds() != "" && s.elem == nil:
		return s.String() + ", " + s.bounds()
	}
	return s.String()
}

// sentence gives a doc tag a capital and a full stop, if it lacks them.
func sentence(doc string) string {
	if doc == "" {
		return ""
	}
	first, width := utf8.DecodeRuneInString(doc)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(doc[width:], ".") + "."
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
