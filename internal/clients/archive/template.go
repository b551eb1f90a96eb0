package archive

import (
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/engine/flow"
)

// eventHubsPath is where Event Hubs Capture puts its files.
const eventHubsPath = "{Namespace}/{EventHub}/{PartitionId}/{Year}/{Month}/{Day}/{Hour}/{Minute}/{Second}"

var placeholder = regexp.MustCompile(`\{[^{}/]*\}`)

// anyLength is a placeholder whose length varies, and onlyDigits what may stand between two without setting them apart.
const anyLength, onlyDigits = `\{(Namespace|EventHub|PartitionId)\}`, `(\d|\{(Offset|Year|Month|Day|Hour|Minute|Second)\})*`

var runTogether = regexp.MustCompile(anyLength + onlyDigits + `\{PartitionId\}|\{PartitionId\}` + onlyDigits + anyLength)

// spellings gives the regular expression that each placeholder matches in a name.
func spellings() map[string]string {
	return map[string]string{
		"{Namespace}": `[^/]+`, "{EventHub}": `[^/]+`, "{PartitionId}": `\d+`, "{Offset}": `\d{19}`, "{Year}": `\d{4}`,
		"{Month}": `\d\d`, "{Day}": `\d\d`, "{Hour}": `\d\d`, "{Minute}": `\d\d`, "{Second}": `\d\d`,
	}
}

// Template names an archive's files, and reads their names. Nothing that a
// publisher chooses has a part in a name.
type Template struct {
	Text    string // with no extension
	Timed   bool   // it tells the time to the second
	pattern *regexp.Regexp
}

// Label is what a file's name says.
type Label struct {
	Namespace, Topic string
	Partition        int32
	Time             time.Time
	Offset           int64
}

// CheckTemplate reads the path setting, and reports its mistakes.
func CheckTemplate(text string, c flow.Checker) Template {
	if text == "" {
		text = eventHubsPath
	}
	if _, ok := FormatOf(text); ok {
		text = text[:strings.LastIndexByte(text, '.')]
	}
	t := Template{Text: strings.ReplaceAll(text, "{Topic}", "{EventHub}"), Timed: true}
	for _, part := range []string{"{Year}", "{Month}", "{Day}", "{Hour}", "{Minute}", "{Second}"} {
		t.Timed = t.Timed && strings.Contains(text, part)
	}
	pattern, literals, known := "", placeholder.Split(t.Text, -1), true
	for i, name := range placeholder.FindAllString(t.Text, -1) {
		spelling, ok := spellings()[name]
		if !ok {
			c.Errorf("path", "unknown placeholder %s: use {Namespace}, {Topic}, {PartitionId}, {Offset}, "+
				"{Year}, {Month}, {Day}, {Hour}, {Minute} or {Second}", name)
		}
		pattern += fmt.Sprintf("%s(?P<%s>%s)", regexp.QuoteMeta(literals[i]), strings.Trim(name, "{}"), spelling)
		known = known && ok
	}
	switch {
	case !known:
	case !fs.ValidPath(text) || strings.ContainsAny(strings.Join(literals, ""), `\{}`) || strings.Contains("/"+text, "/."):
		c.Errorf("path", `"path" must lead down from the URL: `+
			`no slash at either end, no name that is empty or starts with a dot, no backslash and no lone brace`)
	case !strings.Contains(text, "{PartitionId}") || !t.Timed && !strings.Contains(text, "{Offset}"):
		c.Errorf("path", `"path" must tell files apart: `+
			`it needs {PartitionId}, and either {Offset} or all from {Year} to {Second}`)
	default:
		t.pattern = regexp.MustCompile(`(?:^|/)` + pattern + regexp.QuoteMeta(literals[len(literals)-1]) + `\.\w+$`)
		// A name that is made from digits and letters must give its partition back.
		_, l, _ := t.Parse(t.Name(Label{Namespace: "1a1", Topic: "1a1", Partition: 23}) + ".avro")
		if l.Partition != 23 || runTogether.MatchString(t.Text) {
			c.Errorf("path", `"path" must set {PartitionId} apart from the names beside it, as with a slash`)
		}
	}
	return t
}

// Name gives the name of a file, with no extension.
func (t Template) Name(l Label) string {
	return strings.NewReplacer(
		"{Namespace}", l.Namespace, "{EventHub}", l.Topic, "{PartitionId}", fmt.Sprint(l.Partition), "{Offset}", fmt.Sprintf("%019d", l.Offset),
		"{Year}", l.Time.Format("2006"), "{Month}", l.Time.Format("01"), "{Day}", l.Time.Format("02"),
		"{Hour}", l.Time.Format("15"), "{Minute}", l.Time.Format("04"), "{Second}", l.Time.Format("05"),
	).Replace(t.Text)
}

// Parse fits the template to the end of a name, and also gives what comes before.
func (t Template) Parse(name string) (before string, l Label, ok bool) {
	match := t.pattern.FindStringSubmatch(name)
	if match == nil {
		return "", l, false
	}
	text := func(part string) string {
		if i := t.pattern.SubexpIndex(part); i >= 0 {
			return match[i]
		}
		return ""
	}
	number := func(part string) int {
		n, _ := strconv.Atoi(text(part))
		return n
	}
	l = Label{
		Namespace: text("Namespace"), Topic: text("EventHub"), Partition: int32(number("PartitionId")),
		Offset: int64(number("Offset")),
	}
	if t.Timed {
		l.Time = time.Date(number("Year"), time.Month(number("Month")), number("Day"),
			number("Hour"), number("Minute"), number("Second"), 0, time.UTC)
	}
	return strings.TrimSuffix(name, match[0]), l, true
}
