// Package mqtt_test runs the mqtt source and sink against Mosquitto and its own clients.
//
//nolint:misspell // the broker is spelled so
package mqtt_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

type broker struct {
	*harness.Process
	t            *testing.T
	folder, port string
}

const brokerSettings = `
user %s
persistence true
persistence_location %s/
max_queued_messages 1000000
log_type error
log_type subscribe
log_type unsubscribe
allow_anonymous true
listener %s 127.0.0.1
`

// newBroker has settings that may name files in its folder. It has yet to be started.
func newBroker(t *testing.T, settings ...string) *broker {
	t.Helper()
	t.Parallel()
	me, err := user.Current()
	harness.Must(t, err)
	b := &broker{t: t, folder: t.TempDir(), port: harness.FreePort(t)}
	b.write("mosquitto.conf", fmt.Sprintf(brokerSettings, me.Username, b.folder, b.port)+strings.Join(settings, "\n")+"\n")
	return b
}

func (b *broker) write(name, text string) {
	harness.Must(b.t, os.WriteFile(filepath.Join(b.folder, name), []byte(text), 0o600))
}

func (b *broker) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = b.folder
	return cmd
}

func (b *broker) start() *broker {
	b.t.Helper()
	b.Process = harness.Launch(b.t, b.command(harness.Installed(b.t, "mqtt", "usr/sbin/mosquitto"), "-c", "mosquitto.conf"))
	harness.Eventually(b.t, func() error {
		b.MustBeRunning(b.t)
		conn, err := net.Dial("tcp", "127.0.0.1:"+b.port)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return b
}

func (b *broker) url() string { return "mqtt://127.0.0.1:" + b.port }

// awaitLog waits for the broker to log a subscription or its end, so many times.
func (b *broker) awaitLog(filter string, times int) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		if seen := strings.Count(strings.Join(b.Log.Whole(), "\n")+"\n", " "+filter+"\n"); seen < times {
			return fmt.Errorf("the broker has logged %s %d times, not %d", filter, seen, times)
		}
		return nil
	})
}

func (b *broker) client(program string, args ...string) *exec.Cmd {
	return b.command(harness.Need(b.t, program), append([]string{"-h", "127.0.0.1", "-p", b.port, "-V", "5", "-q", "1"}, args...)...)
}

func (b *broker) publish(topic string, args ...string) {
	b.t.Helper()
	harness.Run(b.t, b.client("mosquitto_pub", append([]string{"-t", topic}, args...)...))
}

// subscribe keeps its session and reconnects, and prints each message in a format of mosquitto_sub's.
func (b *broker) subscribe(filter, format string) *harness.Lines {
	b.t.Helper()
	var printed harness.Lines
	cmd := b.client("mosquitto_sub", "-t", filter, "-F", format, "-c", "-i", "observer", "-D", "connect", "receive-maximum", "1000")
	cmd.Stdout = &printed
	harness.Launch(b.t, cmd)
	b.awaitLog(filter, 1)
	return &printed
}

func awaitLines(t *testing.T, get func() []string, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := get(); !slices.Equal(got, want) {
			return fmt.Errorf("got %d lines, not %d:\n%.100q\n%.100q", len(got), len(want), got[max(0, len(got)-10):], want[max(0, len(want)-10):])
		}
		return nil
	})
}

func numbers(first, count int) (lines []string) {
	for n := range count {
		lines = append(lines, fmt.Sprint(first+n))
	}
	return lines
}

// firsts leaves out repeats, which at least once allows.
func firsts(lines []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(lines, func(line string) (repeat bool) {
		repeat, seen[line] = seen[line], true
		return repeat
	})
}
