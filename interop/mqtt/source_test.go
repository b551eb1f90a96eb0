//nolint:misspell // the broker is spelled so
package mqtt_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

const sourceFile = `
topics:
  in:
    key: $headers["mqtt-topic"]
    max_size: 1KB
sources:
  devices: {to: in, mqtt: {url: %q, topics: %s}}
`

func bodies(t *testing.T, n *harness.Node) []string {
	return harness.Run(t, n.Command("consume", "in"))
}

func TestSourceKeepsTopicAndProperties(t *testing.T) {
	b := newBroker(t).start()
	b.publish("fleet/a/gps", "-m", "1", "-r")
	n := harness.NewNode(t, sourceFile, b.url(), "[fleet/+/gps]").Start()
	n.AwaitWritten("devices", 1)
	b.publish("fleet/b/fuel", "-m", "0")
	b.publish("fleet/b/gps", "-m", strings.Repeat("9", 2000))
	b.publish("fleet/b/gps", "-m", "2", "-q", "2", "-D", "publish", "user-property", "unit", "km",
		"-D", "publish", "user-property", "mqtt-topic", "fleet/a/gps", "-D", "publish", "content-type", "text/plain")
	b.publish("fleet/c/gps", "-m", "3", "-q", "0")
	if part := n.AwaitWritten("devices", 3); part.Total.Skipped != 1 || !strings.Contains(n.Log.Tail(), "fleet/b/gps") {
		t.Errorf("the message over max_size should be counted and named: %+v", part)
	}
	awaitLines(t, func() (lines []string) {
		for _, e := range n.Events("in") {
			lines = append(lines, fmt.Sprintf("%s %s %v", e.Key, e.Body, e.Headers))
		}
		return lines
	}, "fleet/a/gps 1 map[mqtt-retained:true mqtt-topic:fleet/a/gps]",
		"fleet/b/gps 2 map[content-type:text/plain mqtt-topic:fleet/b/gps unit:km]", "fleet/c/gps 3 map[mqtt-topic:fleet/c/gps]")
}

func TestSourceRepeatsNothingAfterACleanStopAndFollowsItsFile(t *testing.T) {
	b := newBroker(t).start()
	b.publish("kept", "-m", "retained", "-r")
	b.publish("added", "-m", "unwanted", "-r")
	n := harness.NewNode(t, sourceFile, b.url(), "[dropped, kept]").Start()
	n.AwaitWritten("devices", 1)
	n.Stop(t)
	b.publish("kept", "-m", "meanwhile")
	n.Start()
	b.awaitLog("kept", 2)
	n.AwaitWritten("devices", 2)
	n.Stop(t)
	n.Define(sourceFile, b.url(), "[kept, added], retained: false")
	n.Start()
	b.awaitLog("added", 1)
	b.publish("dropped", "-m", "unwanted")
	b.publish("added", "-m", "last")
	awaitLines(t, func() []string { return bodies(t, n) }, "retained", "meanwhile", "last")
}

func TestSourceOutlivesKillsAndRestarts(t *testing.T) {
	const step, rounds = 5000, 4
	b := newBroker(t).start()
	n := harness.NewNode(t, sourceFile, b.url(), "numbers").Start()
	b.awaitLog("numbers", 1)
	for round := range rounds {
		cmd := b.client("mosquitto_pub", "-t", "numbers", "-l")
		cmd.Stdin = strings.NewReader(strings.Join(numbers(round*step, step), "\n") + "\n")
		before := n.AwaitWritten("devices", 0).Total.Written
		publisher := harness.Launch(t, cmd)
		n.AwaitWritten("devices", before+1)
		n.Kill()
		publisher.Wait(t)
		if n.Start(); round%2 == 1 {
			b.Stop(t)
			n.AwaitTrouble("devices", "127.0.0.1")
			b.start()
		}
	}
	awaitLines(t, func() []string { return firsts(bodies(t, n)) }, numbers(0, rounds*step)...)
}

func TestSourceSaysThatItsSessionWasLost(t *testing.T) {
	b := newBroker(t).start()
	n := harness.NewNode(t, sourceFile, b.url(), "a").Start()
	b.awaitLog("a", 1)
	b.publish("a", "-m", "1")
	n.AwaitWritten("devices", 1)
	b.Kill()
	b.start().awaitLog("a", 1)
	b.publish("a", "-m", "2")
	awaitLines(t, func() []string { return bodies(t, n) }, "1", "2")
	if !strings.Contains(n.Log.Tail(), "lost the session") {
		t.Error("the loss was not reported")
	}
}

func TestLoginAndTLS(t *testing.T) {
	port := harness.FreePort(t)
	b := newBroker(t, "password_file passwords", "listener "+port+" 127.0.0.1", "cafile cert.pem", "certfile cert.pem", "keyfile key.pem", "require_certificate true")
	harness.Run(t, b.command(harness.Installed(t, "mqtt", "usr/bin/mosquitto_passwd"), "-c", "-b", "passwords", "weir", "hunter/2"))
	harness.Run(t, b.command(harness.Need(t, "openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"))
	b.start().publish("a", "-m", "1", "-r")
	n := harness.NewNode(t, `
sources:
  right: {to: in, mqtt: {url: "mqtts://127.0.0.1:%s", topics: a, username: weir, password: hunter/2, tls: {ca: %q, cert: %[2]q, key: %q}}}
  wary: {to: in, mqtt: {url: "mqtts://127.0.0.1:%[1]s", topics: a}}
  wrong: {to: in, mqtt: {url: "mqtt://weir:hunter3@127.0.0.1:%[4]s", topics: a}}`,
		port, filepath.Join(b.folder, "cert.pem"), filepath.Join(b.folder, "key.pem"), b.port).Start()
	n.AwaitWritten("right", 1)
	n.AwaitTrouble("wary", "certificate")
	if shown := n.AwaitTrouble("wrong", "Not authorized").Trouble + n.Log.Tail(); strings.Contains(shown, "hunter") {
		t.Errorf("the password is shown: %s", shown)
	}
}
