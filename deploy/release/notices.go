package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// noticeName matches LICENSE.txt, NOTICE, edl-v10 and the like, but no source file.
var noticeName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|notice|copying|patents|e[dp]l-v)[\w-]*(\.(txt|md))?$`)

// module is one that is linked into the executable.
type module struct {
	root string
	// folders has those of its linked packages and all above them, since a package may have a licence of its own.
	folders map[string]bool
}

// notices gathers the licences of all that is linked for t. A module with none is an error.
func (t target) notices() ([]byte, error) {
	modules, err := t.modules()
	if err != nil {
		return nil, err
	}
	text := bytes.NewBufferString("This executable holds the Go modules below, each under its own terms.\n" +
		"The source of each is what \"go mod download MODULE@VERSION\" gives.\n")
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		before := text.Len()
		if err := modules[name].writeNotices(text, name); err != nil {
			return nil, err
		}
		if text.Len() == before {
			return nil, fmt.Errorf("found no licence of %s in %s", name, modules[name].root)
		}
	}
	return text.Bytes(), nil
}

func (t target) modules() (map[string]module, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}}\t{{.Version}}\t{{.Dir}}\t{{$.ImportPath}}{{end}}{{end}}"
	packages, err := output(t.goTool("list", "-deps", "-f", format, program))
	if err != nil {
		return nil, err
	}
	goRoot, err := output(t.goTool("env", "GOROOT"))
	if err != nil {
		return nil, err
	}
	modules := map[string]module{"Go's standard library": {goRoot, map[string]bool{".": true}}}
	for line := range strings.SplitSeq(packages, "\n") {
		fields := strings.Split(line, "\t")
		name, inside := fields[0]+"@"+fields[1], path.Clean("."+strings.TrimPrefix(fields[3], fields[0]))
		if _, known := modules[name]; !known {
			modules[name] = module{fields[2], map[string]bool{".": true}}
		}
		for folder := inside; folder != "."; folder = path.Dir(folder) {
			modules[name].folders[folder] = true
		}
	}
	return modules, nil
}

func (m module) writeNotices(text *bytes.Buffer, name string) error {
	files := os.DirFS(m.root)
	for _, folder := range slices.Sorted(maps.Keys(m.folders)) {
		entries, err := fs.ReadDir(files, folder)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeName.MatchString(entry.Name()) {
				continue
			}
			at := path.Join(folder, entry.Name())
			notice, err := fs.ReadFile(files, at)
			if err != nil {
				return err
			}
			fmt.Fprintf(text, "\n======== %s: %s\n\n%s\n", name, at, bytes.TrimRight(notice, "\r\n"))
		}
	}
	return nil
}
