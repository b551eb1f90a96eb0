package settings

import (
	"reflect"
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/pipelines/internal/report"
	"github.com/weir/weir/pipelines/internal/tree"
)

// AtTheTop is the entry of [Decoder.Locations] for the file's sections.
const AtTheTop = "at the top of the file"

// Decoder fills settings from nodes. It goes on after a mistake, and leaves the
// value concerned at its default.
type Decoder struct {
	Report *report.Report
	// Folder is what relative paths start from.
	Folder string
	// Locations says where in the file each key is allowed, such as `in "topics"`.
	Locations map[string][]string
	// Kinds gives the keys among which a [Choice] is made, by its ref tag.
	Kinds map[string][]string

	formulas map[flow.Formula]*tree.Node
	mistakes int // all that were met, those reported earlier too
}

// Decode fills target, whose type has the shape s, from an entry's value. It
// reports whether the value was free of mistakes.
func (d *Decoder) Decode(e tree.Entry, s *Shape, target reflect.Value) bool {
	before := d.mistakes
	d.decode(e, s, target)
	return d.mistakes == before
}

func (d *Decoder) errorf(at *tree.Node, format string, args ...any) {
	d.mistakes++
	d.Report.Errorf(at.Place, format, args...)
}

func (d *Decoder) decode(e tree.Entry, s *Shape, target reflect.Value) {
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(e, s, target.Elem())
		return
	}
	switch {
	case s.class == raw:
		target.Set(reflect.ValueOf(Raw{e.Value}))
	case s.class == formula:
		target.Set(reflect.ValueOf(d.formula(e)))
	case s.class == object:
		d.object(e, s, target)
	case e.Value.Kind == tree.Broken:
		d.mistakes++
	case s.class == list:
		d.list(e, s, target)
	case s.class == formulas || s.class == table || s.class == named:
		d.entries(e, s, target)
	case e.Value.Kind == tree.Scalar:
		d.scalar(e, s, target)
	default:
		d.wrongShape(e, s)
	}
}

func (d *Decoder) wrongShape(e tree.Entry, s *Shape) {
	switch {
	case e.Value.Kind == tree.Null:
		d.errorf(e.Key, "%s has no value: it takes %s", e.Key.Quote(), s)
	case e.Value.Kind == tree.List && s.class >= formulas:
		d.errorf(e.Value, `%s takes %s, not a list: write "name: value" lines with no dashes`, e.Key.Quote(), s)
	case e.Value.Kind == tree.Scalar && len(s.Keys()) > 0 && s.class == object:
		d.errorf(e.Value, `%s takes %s, not a single value: write "key: value" with the keys %s`,
			e.Key.Quote(), s, report.Either(s.Keys()))
	default:
		d.errorf(e.Value, "%s takes %s, not %s", e.Key.Quote(), s, e.Value.Kind)
	}
}

func (d *Decoder) list(e tree.Entry, s *Shape, target reflect.Value) {
	items := e.Value.Items
	if e.Value.Kind == tree.Scalar || e.Value.Kind == tree.Map {
		items = []*tree.Node{e.Value}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		key := *e.Key // an item goes by its list's name, at its own place
		key.Place = item.Place
		d.decode(tree.Entry{Key: &key, Value: item}, s.elem, target.Index(i))
	}
}

func (d *Decoder) entries(e tree.Entry, s *Shape, target reflect.Value) {
	if e.Value.Kind != tree.Map && (e.Value.Kind != tree.Null || s.class == formulas) {
		d.wrongShape(e, s)
		return
	}
	count := len(e.Value.Entries)
	if s.class == table {
		target.Set(reflect.MakeMapWithSize(target.Type(), count))
	} else {
		target.Set(reflect.MakeSlice(target.Type(), count, count))
	}
	for i, entry := range e.Value.Entries {
		switch s.class {
		case formulas:
			target.Index(i).Set(reflect.ValueOf(d.namedFormula(entry)))
		case named:
			if d.isIndentedSection(entry, s.elem) {
				d.errorf(entry.Key, "the section %s is indented under %s: move it to the start of the line",
					entry.Key.Quote(), e.Key.Quote())
				entry.Value = &tree.Node{Kind: tree.Broken}
			}
			target.Index(i).Field(0).Set(reflect.ValueOf(entry.Key))
			d.decode(entry, s.elem, target.Index(i).Field(1))
		default:
			value := reflect.New(target.Type().Elem()).Elem()
			d.decode(entry, s.elem, value)
			target.SetMapIndex(reflect.ValueOf(entry.Key.Text).Convert(target.Type().Key()), value)
		}
	}
}

// isIndentedSection reports whether e, which should have the shape s, is a section of the file that was indented.
func (d *Decoder) isIndentedSection(e tree.Entry, s *Shape) bool {
	fits := func(inner tree.Entry) bool { return s.field(inner.Key.Text) != nil }
	return s.class == object && slices.Contains(d.Locations[e.Key.Text], AtTheTop) &&
		len(e.Value.Entries) > 0 && !slices.ContainsFunc(e.Value.Entries, fits)
}

func (d *Decoder) object(e tree.Entry, s *Shape, target reflect.Value) {
	given := map[*field]tree.Entry{}
	whole := s.shorthand(e.Value.Kind)
	valid := true
	switch {
	case e.Value.Kind == tree.Broken:
		d.mistakes++
		valid = false
	case whole != nil:
		given[whole] = e
	case e.Value.Kind == tree.Map && s.mayBeEmpty():
		d.match(e, s, given, target)
	case e.Value.Kind != tree.Null || !s.mayBeEmpty():
		d.wrongShape(e, s)
		valid = false
	}
	for _, f := range s.fields {
		value := target.FieldByIndex(f.index)
		if f.initial != "" {
			initial := &tree.Node{Place: e.Key.Place, Kind: tree.Scalar, Text: f.initial}
			d.decode(tree.Entry{Key: e.Key, Value: initial}, f.Shape, value)
		}
		entry, ok := given[f]
		if ok {
			d.decode(entry, f.Shape, value)
		}
		switch {
		case !f.required || !valid || f.key == "":
		case !ok:
			d.errorf(e.Key, "%s needs the key %q, with %s", e.Key.Quote(), f.key, f.Shape)
		case f.class == list && value.Kind() == reflect.Slice && value.Len() == 0 && entry.Value.Kind != tree.Broken:
			d.errorf(entry.Key, "%s is empty: it takes %s", entry.Key.Quote(), f.Shape)
		}
	}
}

// match gives each entry of a map to its field. A misspelt key is reported and
// then read as the key that was meant, so that it causes no further mistakes.
func (d *Decoder) match(e tree.Entry, s *Shape, given map[*field]tree.Entry, target reflect.Value) {
	var kinds []string
	if s.choice != nil {
		kinds = d.Kinds[s.choice.ref]
	}
	allowed := append(s.Keys(), kinds...)
	var chosen Choice
	hasUnknownKey := false
	for _, entry := range e.Value.Entries {
		key := entry.Key.Text
		if !slices.Contains(allowed, key) {
			hasUnknownKey = true
			key = d.unknownKey(entry.Key, e.Key, allowed)
			if key == "" {
				continue
			}
			if _, present := e.Value.Find(key); present {
				continue
			}
		}
		switch f := s.field(key); {
		case f != nil:
			given[f] = entry
		case chosen.Kind == "":
			chosen = Choice{key, entry}
		case !hasUnknownKey:
			d.errorf(entry.Key, "%s has both %q and %q: a %s has one kind, so make two of them",
				e.Key.Quote(), chosen.Kind, key, s.choice.ref)
		}
	}
	if s.choice != nil {
		target.FieldByIndex(s.choice.index).Set(reflect.ValueOf(chosen))
		if chosen.Kind == "" && !hasUnknownKey {
			d.errorf(e.Key, "the %s %s has no kind: add %s", s.choice.ref, e.Key.Quote(), report.Either(kinds))
		}
	}
}

// unknownKey reports a key that is none of those allowed in its owner, and
// gives the one that was likely meant, or "".
func (d *Decoder) unknownKey(key, owner *tree.Node, allowed []string) (meant string) {
	if d.Report.Full() {
		d.mistakes++
		return ""
	}
	in := "in " + owner.Quote()
	if owner.Text == "" {
		in = AtTheTop
	}
	meant, _ = spelling.Nearest(key.Text, allowed)
	locations := d.Locations[key.Text]
	differsByPlural := meant == key.Text+"s" || meant+"s" == key.Text
	switch {
	case len(locations) > 0 && !differsByPlural:
		d.errorf(key, "the key %s does not belong %s: it goes %s", key.Quote(), in, report.Either(locations))
		return ""
	case len(allowed) == 0:
		d.errorf(key, "unknown key %s %s, which has no settings", key.Quote(), in)
	default:
		d.errorf(key, "unknown key %s %s: %s", key.Quote(), in, report.Suggest(key.Text, allowed))
	}
	return meant
}
