// Package install_test gets Weir in the ways that a user does, and runs it far from the checkout.
package install_test

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

const (
	module = "github.com/weir/weir"
	tag    = "v0.7.3"
)

// run gives a program's stdout. Words like NAME=VALUE before the program are for its environment.
func run(t *testing.T, dir string, words ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), "env", words...)
	command.Dir, command.Stderr = dir, &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(words, " "), err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// tagged makes a git repository of the project's files as they are now, with one commit and its tag.
func tagged(t *testing.T) string {
	t.Helper()
	harness.Need(t, "git")
	repository := t.TempDir()
	run(t, repository, "git", "init", "--quiet")
	run(t, harness.InRepository("."), "git", "--git-dir", filepath.Join(repository, ".git"), "--work-tree", ".", "add", "--all")
	for _, step := range [][]string{{"commit", "--quiet", "--message", "Release"}, {"tag", tag}, {"reset", "--quiet", "--hard"}} {
		run(t, repository, append([]string{"GIT_CONFIG_GLOBAL=/dev/null", "git", "-c", "user.name=Test", "-c", "user.email=test@example.com"}, step...)...)
	}
	return repository
}

func TestAnArchiveHasAllThatIsNeeded(t *testing.T) {
	repository, downloads := tagged(t), t.TempDir()
	run(t, repository, "go", "run", "./deploy/release", "-o", downloads, runtime.GOOS+"/"+runtime.GOARCH)
	harness.Must(t, os.RemoveAll(repository))

	name := fmt.Sprintf("weir_%s_%s_%s", tag, runtime.GOOS, runtime.GOARCH)
	if checked := run(t, downloads, harness.Need(t, "sha256sum"), "--check", "--strict", "SHA256SUMS"); checked != name+".tar.gz: OK" {
		t.Fatalf("sha256sum says %q", checked)
	}
	run(t, downloads, "tar", "xzf", name+".tar.gz")
	unpacked := filepath.Join(downloads, name)
	weir := filepath.Join(unpacked, "weir")

	for file, words := range map[string]string{"LICENSE": "Apache License", "README.md": "# Weir", "docs/reference/commands.md": "# Commands"} {
		if !strings.Contains(run(t, unpacked, "cat", file), words) {
			t.Errorf("%s lacks %q", file, words)
		}
	}
	info, err := buildinfo.ReadFile(weir)
	harness.Must(t, err)
	notices := run(t, unpacked, "cat", "NOTICES")
	for _, linked := range info.Deps {
		if !strings.Contains(notices, linked.Path+"@"+linked.Version+": ") {
			t.Errorf("NOTICES lacks %s", linked.Path)
		}
	}
	if runtime.GOOS == "linux" {
		program, err := elf.Open(weir)
		harness.Must(t, err)
		defer program.Close()
		if program.Section(".interp") != nil {
			t.Error("the executable is not static")
		}
	}
	use(t, weir, filepath.Join(unpacked, "examples", "orders"))
}

func TestGoInstallsItFromGit(t *testing.T) {
	repository, home := tagged(t), t.TempDir()
	// The dependencies come from this machine's module cache, which the made-up tag must not enter.
	run(t, repository, "go", "mod", "download")
	run(t, home,
		"GOPROXY=file://"+filepath.Join(run(t, home, "go", "env", "GOMODCACHE"), "cache", "download"), "GOSUMDB=off",
		"GOMODCACHE="+filepath.Join(home, "modules"), "GOBIN="+home, "GOPRIVATE="+module, "CGO_ENABLED=0",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"go", "install", "-modcacherw", "-trimpath", module+"/cmd/weir@latest")

	example := filepath.Join(home, "orders")
	harness.Must(t, os.CopyFS(example, os.DirFS(filepath.Join(repository, "examples", "orders"))))
	harness.Must(t, os.RemoveAll(repository))
	use(t, filepath.Join(home, "weir"), example)
}

// use does with an installed Weir what the README does. With no PATH, it can lean on no Go toolchain.
func use(t *testing.T, weir, example string) {
	if version := run(t, example, weir, "version"); !strings.HasPrefix(version, "weir "+tag+" go") {
		t.Errorf("the version is %q", version)
	}
	run(t, example, "PATH=", weir, "test", "weir.yaml")
	if rows := run(t, example, "PATH=", weir, "run", "weir.yaml"); !strings.HasPrefix(rows, "{") {
		t.Errorf("the example printed %q", rows)
	}

	fresh := t.TempDir()
	run(t, fresh, "PATH=", weir, "init")
	rows := run(t, fresh, "PATH=", weir, "run", "weir.yaml")
	run(t, fresh, "PATH=", weir, "build", "weir.yaml", "-o", "sensors")
	harness.Must(t, os.Remove(filepath.Join(fresh, "weir.yaml")))
	if built := run(t, fresh, "PATH=", "./sensors", "--temp"); built != rows || rows == "" {
		t.Errorf("the built executable printed\n%s\nand weir run\n%s", built, rows)
	}
}
