// Package harness starts the programs that the tests drive, and waits for them.
package harness

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is for a loaded machine: no test depends on it.
const Patience = 2 * time.Minute

// Eventually waits until check returns nil.
func Eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if t.Failed() || time.Now().After(deadline) {
			t.Fatal("gave up waiting: ", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// FreePort gives a loopback port that nothing listens on.
func FreePort(t *testing.T) string {
	t.Helper()
	// The system hands out none of these itself. The UDP twin of a port is held
	// as a claim, which the tests of other packages see too.
	const first, count = 20_000, 10_000
	for range count {
		port := fmt.Sprint(first + rand.IntN(count))
		claim, err := net.ListenPacket("udp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			Must(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

// InRepository gives the path of one of the project's files.
func InRepository(path string) string {
	return filepath.Join(repository, path)
}

// repository is two above the folder of each package of tests, which is where they start.
var repository, _ = filepath.Abs(filepath.Join("..", ".."))

var buildWeir = sync.OnceValue(func() error {
	build := exec.Command("go", "build", "-C", InRepository("."), "-o", "bin/weir", "./cmd/weir")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building weir: %w\n%s", err, out)
	}
	return nil
})

// Weir is the command under test: the binary that WEIR_BINARY names, or else one built from the source.
func Weir(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if path := os.Getenv("WEIR_BINARY"); path != "" {
		return exec.Command(path, args...)
	}
	Must(t, buildWeir())
	return exec.Command(InRepository("bin/weir"), args...)
}

// Need gives the path of a program, or skips the test.
func Need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	skipIfAbsent(t, err)
	return path
}

// Installed gives the path of something that .ci/KIT/install puts in place, or skips the test.
func Installed(t *testing.T, kit, name string) string {
	t.Helper()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	path := filepath.Join(cmp.Or(os.Getenv("WEIR_CI_TOOLS"), filepath.Join(cache, "weir-ci")), kit, name)
	_, err := os.Stat(path)
	skipIfAbsent(t, err)
	return path
}

func skipIfAbsent(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		Skip(t, fmt.Sprintf("%v: the install scripts in .ci put it in place", err))
	}
}

// Skip ends a test that cannot run here. Where WEIR_NO_SKIP is set, it fails.
func Skip(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("WEIR_NO_SKIP") == "1" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// JVM is a script of .ci/kafka, with Java tuned to start fast.
func JVM(t *testing.T, script string, args ...string) *exec.Cmd {
	t.Helper()
	Need(t, "java")
	Installed(t, "kafka", "jars")
	cmd := exec.Command(InRepository(filepath.Join(".ci", "kafka", script)), args...)
	cmd.Env = append(cmd.Environ(), "KAFKA_OPTS=-Xmx400m -XX:+UseSerialGC -XX:TieredStopAtLevel=1")
	return cmd
}
