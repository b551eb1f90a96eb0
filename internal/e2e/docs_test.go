package e2e

import (
	"bufio"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/cli"
)

// page is a Markdown file, with its fenced blocks apart from its prose.
type page struct {
	path   string
	prose  string
	blocks []block
}

type block struct{ place, language, text string }

var fence = regexp.MustCompile("(?ms)^ *```([^\n]*)\n(.*?)^ *```$")

// withoutDocs names the folders whose Markdown is no part of the manual.
var withoutDocs = []string{".git", "dist", "testdata", "internal", "pipelines"}

func pages(t *testing.T) (all []page) {
	t.Helper()
	must(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(withoutDocs, entry.Name()) {
			return fs.SkipDir
		}
		if filepath.Ext(path) == ".md" {
			all = append(all, readPage(t, path))
		}
		return err
	}))
	if len(all) < 20 {
		t.Fatalf("found only %d pages", len(all))
	}
	return all
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	text := string(content)
	p := page{path: filepath.ToSlash(path), prose: fence.ReplaceAllString(text, "")}
	for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
		place := fmt.Sprintf("%s:%d", p.path, 1+strings.Count(text[:at[0]], "\n"))
		p.blocks = append(p.blocks, block{place, text[at[2]:at[3]], text[at[4]:at[5]]})
	}
	return p
}

var (
	inlineCode  = regexp.MustCompile("`([^`]+)`")
	link        = regexp.MustCompile(`\]\(([^)\s#]*)(?:#([^)\s]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func (p page) anchors() (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestDocsLinkToWhatExistsAndEveryPageIsLinked(t *testing.T) {
	all, linked := pages(t), map[string]bool{"README.md": true}
	for _, p := range all {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(p.prose, ""), -1) {
			target, anchor := p.path, match[2]
			if strings.Contains(match[1], "://") {
				continue
			}
			if match[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(p.path), match[1]))
				linked[target] = true
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
				t.Errorf("%s: %s has no heading for #%s", p.path, target, anchor)
			}
		}
	}
	for _, p := range all {
		if !linked[p.path] {
			t.Errorf("no page links to %s", p.path)
		}
	}
}

// weirFiles gives the page's blocks of YAML, each of which is a Weir file or the
// steps of a pipeline. A block that starts with "tests:" is added to the file before it.
// Other YAML names its program after the language, as in "yaml prometheus".
func (p page) weirFiles() (files []block) {
	for _, b := range p.blocks {
		if b.language != "yaml" {
			continue
		}
		if strings.HasPrefix(b.text, "tests:") && len(files) > 0 {
			files[len(files)-1].text += b.text
		} else {
			files = append(files, b)
		}
	}
	return files
}

func TestDocsGiveTheFileOfEachJobItsTests(t *testing.T) {
	for _, guide := range []string{"fleet", "database", "reprocessing", "kafka", "eventhubs"} {
		files := readPage(t, "docs/guides/"+guide+".md").weirFiles()
		if len(files) == 0 || !strings.Contains(files[0].text, "\ntests:\n") {
			t.Errorf("%s.md does not start with a Weir file that has tests", guide)
		}
	}
}

func TestDocsHaveWeirFilesThatWork(t *testing.T) {
	for _, p := range pages(t) {
		// The test of the reference checks each part's example, in a file that fits it.
		if strings.HasPrefix(p.prose, "<!-- Generated") && p.path != "docs/reference/file.md" {
			continue
		}
		for _, file := range p.weirFiles() {
			t.Run(file.place, func(t *testing.T) {
				t.Parallel()
				tryFile(t, file.text)
			})
		}
	}
}

var (
	variable      = regexp.MustCompile(`\$\{(\w+)\}`)
	listenAddress = regexp.MustCompile(`(?m)^( +(?:http|kafka|amqp)): [\d.]+:\d+`)
)

func tryFile(t *testing.T, text string) {
	if strings.HasPrefix(text, "steps:") {
		const pipeline = "topics: {in: {}}\npipelines:\n  example:\n    from: in\n    to: out\n    "
		text = pipeline + strings.ReplaceAll(text, "\n", "\n    ")
	}
	dir := t.TempDir()
	weir := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "weir", args...)
		command.Dir, command.Env = dir, os.Environ()
		for _, match := range variable.FindAllStringSubmatch(text, -1) {
			value := "the-value-of-" + match[1]
			if strings.HasSuffix(match[1], "_URL") {
				value = "postgres://127.0.0.1/" + value
			}
			command.Env = append(command.Env, match[1]+"="+value)
		}
		return command
	}
	write := func(name, content string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)) }
	write("weir.yaml", text)
	if out, err := weir("check", "weir.yaml").CombinedOutput(); err != nil || len(out) > 0 {
		t.Fatalf("weir check: %v\n%s", err, out)
	}

	var file outline
	must(t, yaml.Unmarshal([]byte(text), &file))
	if file.Tests != nil {
		if out, err := weir("test", "weir.yaml").CombinedOutput(); err != nil {
			t.Errorf("weir test: %v\n%s", err, out)
		}
	}
	if file.standsAlone() && !testing.Short() {
		write("weir.yaml", listenAddress.ReplaceAllString(text, "$1: 127.0.0.1:0"))
		write("flights.csv", "date,origin,delay\n2026-01-01T08:10:00Z,CPH,45\n")
		printed := runToEndOrStart(t, weir("run", "weir.yaml"))
		if strings.Contains(text, "file: flights.csv") && !strings.Contains(printed, `"origin":"CPH"`) {
			t.Errorf("the late flight gave no row:\n%s", printed)
		}
	}
}

// outline is as much of a Weir file as says what running it needs.
type outline struct {
	Sources, Sinks       map[string]map[string]any
	Listen, Kafka, Tests map[string]any
}

// standsAlone reports whether the file needs no server and no certificate.
func (o outline) standsAlone() bool {
	for _, connector := range slices.AppendSeq(slices.Collect(maps.Values(o.Sources)), maps.Values(o.Sinks)) {
		for key := range connector {
			if !slices.Contains([]string{"from", "to", "start", "file", "generate", "stdin", "stdout"}, key) {
				return false
			}
		}
	}
	return o.Kafka == nil && o.Listen["tls"] == nil
}

// runToEndOrStart stops a file that has no end once it runs. It gives all that was printed.
func runToEndOrStart(t *testing.T, run *exec.Cmd) (printed string) {
	output, err := run.StdoutPipe()
	must(t, err)
	run.Stderr = run.Stdout
	must(t, run.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); {
		printed += lines.Text() + "\n"
		if strings.Contains(lines.Text(), "running until stopped") {
			must(t, run.Process.Signal(os.Interrupt))
		}
	}
	if err := run.Wait(); err != nil {
		t.Fatalf("weir run: %v\n%s", err, printed)
	}
	return printed
}

var (
	call = regexp.MustCompile(`(?m)(?:^|[|(] ?|&& |\./cmd/|\./)weir ([a-z][^|#&)\n]*)`)
	// lookalike is code that only seems to be a call or a flag of Weir's.
	lookalike = regexp.MustCompile(`^(weir store format|--data-binary|--cacert)`)
	longFlag  = regexp.MustCompile(`(?:^|[ \[])(--[a-z][a-z-]*)`)
)

// flagsOf gives the flags of a command and of all under it, by names like "weir topics create".
func flagsOf(command *cobra.Command) map[string][]string {
	command.InitDefaultHelpFlag()
	var own []string
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			own = append(own, "--"+flag.Name)
		}
	})
	flags := map[string][]string{command.CommandPath(): own}
	for _, child := range command.Commands() {
		maps.Copy(flags, flagsOf(child))
	}
	return flags
}

func TestDocsNameTheCommandsAndFlagsThatExist(t *testing.T) {
	root, err := cli.Tree()
	must(t, err)
	flags := flagsOf(root)
	anywhere := slices.Concat(slices.Collect(maps.Values(flags))...)
	for _, p := range pages(t) {
		var code []string
		for _, match := range inlineCode.FindAllStringSubmatch(p.prose, -1) {
			if lookalike.MatchString(match[1]) {
				continue
			}
			code = append(code, strings.ReplaceAll(match[1], "\n", " "))
			if flag := longFlag.FindString(match[1]); strings.HasPrefix(flag, "--") && !slices.Contains(anywhere, flag) {
				t.Errorf("%s: no command has %s", p.path, flag)
			}
		}
		for _, b := range p.blocks {
			if b.language == "sh" {
				code = append(code, b.text)
			}
		}
		for _, match := range call.FindAllStringSubmatch(strings.Join(code, "\n"), -1) {
			checkCall(t, p.path, match[1], flags)
		}
	}

	manual, err := os.ReadFile("docs/reference/commands.md")
	must(t, err)
	for command, own := range flags {
		if strings.HasPrefix(command, "weir completion ") {
			continue // cobra's, with help of their own
		}
		for _, word := range append(own, strings.TrimPrefix(command, "weir ")) {
			if !regexp.MustCompile("[` \\[]" + word + "[` \\]]").Match(manual) {
				t.Errorf("docs/reference/commands.md lacks %q of %s", word, command)
			}
		}
	}
}

func checkCall(t *testing.T, path, arguments string, flags map[string][]string) {
	command := "weir"
	for word := range strings.FieldsSeq(arguments) {
		if _, ok := flags[command+" "+word]; !ok {
			break
		}
		command += " " + word
	}
	if command == "weir" {
		t.Errorf("%s: there is no command in: weir %s", path, arguments)
	}
	for _, match := range longFlag.FindAllStringSubmatch(arguments, -1) {
		if !slices.Contains(flags[command], match[1]) {
			t.Errorf("%s: %s has no %s", path, command, match[1])
		}
	}
}
