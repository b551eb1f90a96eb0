package records

import (
	"bytes"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/jsonline"
)

// hiveNull is the name of the folder whose rows have no value.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

var (
	// bookkeeping matches the files and folders that Spark, Hadoop and their kin keep beside the data.
	bookkeeping = regexp.MustCompile(
		`^_(SUCCESS|temporary|metadata|common_metadata|spark_metadata|delta_log|(started|committed)_\w+)$|_\$folder\$$`)
	// calendarKey matches the keys whose values are numbers even if they are padded, as in month=03.
	calendarKey = regexp.MustCompile(`^(?i:year|quarter|month|week|day|hour|minute)$`)
)

// isBookkeeping reports whether a match of the glob is bookkeeping that the glob does not ask for by name.
func (p pattern) isBookkeeping(name string) bool {
	if !strings.Contains(name, "_") {
		return false
	}
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return bookkeeping.MatchString(part) && !strings.Contains(p.rest, part)
	})
}

// partition is a folder named like region=eu, which holds a column of all the rows under it.
type partition struct{ key, value string }

// partitions lists those that a file is in, outermost first: any below the
// pattern's folder, and those that the folder's own path ends with.
func (p pattern) partitions(name string) (found []partition) {
	path := p.path(name)
	if !strings.Contains(path, "=") {
		return nil
	}
	below := strings.Count(name, string(filepath.Separator))
	for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		key, value, ok := strings.Cut(filepath.Base(folder), "=")
		key = unescape(key)
		below--
		switch {
		case (!ok || key == "") && below < 0:
			return found
		case ok && key != "" && !slices.ContainsFunc(found, func(inner partition) bool { return inner.key == key }):
			found = slices.Insert(found, 0, partition{key, unescape(value)})
		}
	}
	return found
}

func unescape(text string) string {
	plain, err := url.PathUnescape(text)
	if err != nil {
		return text
	}
	return plain
}

func (p partition) isNull() bool { return p.value == hiveNull || p.value == "" }

// number gives the value as a JSON number, if it is a whole one.
func (p partition) number() ([]byte, bool) {
	value := []byte(p.value)
	if calendarKey.MatchString(p.key) {
		value = withoutLeadingZeros(value)
	}
	number, kind := appendNumber(nil, value)
	return number, kind == wholeNumeral
}

// textKeys gives the keys that have some value which is no number, and so are text in all of these files.
func (p pattern) textKeys(files []entry) map[string]bool {
	keys := map[string]bool{}
	for _, e := range files {
		for _, folder := range p.partitions(e.name) {
			if _, ok := folder.number(); !ok && !folder.isNull() {
				keys[folder.key] = true
			}
		}
	}
	return keys
}

// folderField is a partition, ready to be added to a row.
type folderField struct {
	name   string
	quoted []byte // "name"
	value  []byte
}

// folderFields gives what a file's folders add to its rows: all their columns
// to Parquet, and to other formats those that the Weir file names.
func (r *fileReader) folderFields(m *bookmark) (fields []folderField) {
	for _, folder := range r.pattern.partitions(m.Name) {
		name := matchName(folder.key, r.options.Fields, nil)
		if name == "" && m.Format != formatParquet {
			continue
		}
		if name == "" {
			name = folder.key
		}
		value, isNumber := folder.number()
		if folder.isNull() {
			value = []byte("null")
		} else if !isNumber || r.textKeys()[folder.key] {
			value = jsonline.AppendString(nil, []byte(folder.value))
		}
		fields = append(fields, folderField{name, jsonline.AppendString(nil, []byte(name)), value})
	}
	return fields
}

// withFolders adds to an object each folder's field that it does not have.
func (r *textReader) withFolders(body []byte) []byte {
	object := bytes.TrimSpace(body)
	if len(object) < len("{}") || object[0] != '{' || object[len(object)-1] != '}' {
		return body
	}
	r.widened = append(r.widened[:0], object[:len(object)-1]...)
	for _, f := range r.folders {
		if bytes.Contains(object, f.quoted) && hasMember(object, f.name) {
			continue
		}
		if lastToken(r.widened) != '{' {
			r.widened = append(r.widened, ',')
		}
		r.widened = append(append(append(r.widened, f.quoted...), ':'), f.value...)
	}
	r.widened = append(r.widened, '}')
	return r.out.keep(r.widened)
}

func hasMember(object []byte, name string) bool {
	value, _ := event.Parse(object)
	for member := range value.Members() {
		if member == name {
			return true
		}
	}
	return false
}
