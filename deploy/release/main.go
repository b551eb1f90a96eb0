// Release builds Weir's archives and their checksums. Run it in the root of a git checkout:
//
//	go run ./deploy/release [-o DIR] [OS/ARCH...]
//
// The version is the one that Go reads from git. One commit and one toolchain give the same bytes each time.
package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const program = "./cmd/weir"

// target is a system and a processor, as in linux/amd64.
type target string

// targets leaves out Windows, where the store cannot be synced.
var targets = []target{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

// shipped is what an archive has of the checkout: the README, and the manual and examples that it links to.
var shipped = []string{"LICENSE", "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs", "examples", "deploy/weir.service"}

func main() {
	log.SetFlags(0)
	folder := flag.String("o", "dist", "write the archives and SHA256SUMS to `DIR`")
	flag.Parse()
	var chosen []target
	for _, name := range flag.Args() {
		if !slices.Contains(targets, target(name)) {
			log.Fatalf("there is no target %q: choose among %s", name, targets)
		}
		chosen = append(chosen, target(name))
	}
	if chosen == nil {
		chosen = targets
	}
	if err := release(*folder, chosen); err != nil {
		log.Fatal(err)
	}
}

func release(folder string, chosen []target) error {
	common, err := readShipped()
	if err != nil {
		return err
	}
	committed, err := commitTime()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, t := range chosen {
		name, packed, err := t.archive(common, committed)
		if err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
		if err := os.WriteFile(filepath.Join(folder, name), packed, 0o666); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(packed), name)
		log.Print(filepath.Join(folder, name))
	}
	return os.WriteFile(filepath.Join(folder, "SHA256SUMS"), sums.Bytes(), 0o666)
}

func (t target) archive(common []file, committed time.Time) (name string, packed []byte, err error) {
	notices, err := t.notices()
	if err != nil {
		return "", nil, err
	}
	executable, version, err := t.build()
	if err != nil {
		return "", nil, err
	}
	system, processor, _ := strings.Cut(string(t), "/")
	name = fmt.Sprintf("weir_%s_%s_%s", version, system, processor)
	own := []file{{"weir", 0o755, executable}, {"NOTICES", 0o644, notices}}
	packed, err = packTar(name, append(own, common...), committed)
	return name + ".tar.gz", packed, err
}

// build gives the executable, and the version that it will report.
func (t target) build() (executable []byte, version string, err error) {
	scratch, err := os.MkdirTemp("", "weir-release-")
	if err != nil {
		return nil, "", err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "weir")
	if _, err := output(t.goTool("build", "-trimpath", "-buildvcs=true", "-ldflags=-s", "-o", path, program)); err != nil {
		return nil, "", err
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return nil, "", err
	}
	executable, err = os.ReadFile(path)
	return executable, info.Main.Version, err
}

func (t target) goTool(args ...string) *exec.Cmd {
	system, processor, _ := strings.Cut(string(t), "/")
	command := exec.Command("go", args...)
	command.Env = append(command.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor)
	return command
}

func readShipped() (files []file, err error) {
	paths, err := output(exec.Command("git", append([]string{"ls-files", "-z", "--error-unmatch"}, shipped...)...))
	if err != nil {
		return nil, fmt.Errorf("run this in the root of a git checkout: %w", err)
	}
	for path := range strings.SplitSeq(strings.TrimRight(paths, "\x00"), "\x00") {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file{path, 0o644, content})
	}
	return files, nil
}

func commitTime() (time.Time, error) {
	text, err := output(exec.Command("git", "show", "--no-patch", "--no-show-signature", "--format=%ct"))
	if err != nil {
		return time.Time{}, err
	}
	seconds, err := strconv.ParseInt(text, 10, 64)
	return time.Unix(seconds, 0).UTC(), err
}

func output(command *exec.Cmd) (string, error) {
	command.Stderr = os.Stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", command.Args[0], command.Args[1], err)
	}
	return strings.TrimSpace(string(stdout)), nil
}
