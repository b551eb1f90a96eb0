package amqp

import (
	"bufio"
	"encoding/json"
	"os/exec"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
)

// order is one thing for an SDK to do, with a new client and no retries. The
// programs in testdata read one from each line, and answer with a line.
type order struct {
	Do         string `json:"do"` // describe, send or receive
	Connection string `json:"connection"`
	Hub        string `json:"hub"`
	Partition  string `json:"partition"`
	// Endpoint is where to connect with TLS, if not empty.
	Endpoint  string `json:"endpoint"`
	WebSocket bool   `json:"websocket"`

	// Each body is sent with the properties that typed lists, and the content type text/plain.
	Bodies []string `json:"bodies"`
	Key    string   `json:"key"`
	Alone  bool     `json:"alone"` // the one body, outside a batch if the SDK can

	Group     string `json:"group"`
	From      string `json:"from"` // earliest, latest, sequence, offset or time
	At        int64  `json:"at"`
	Inclusive bool   `json:"inclusive"`
	Level     int64  `json:"level"` // 0 is none
	Count     int    `json:"count"`
}

// typed is how the programs show the properties that they send.
const typed = "count=integer:-70000 ok=boolean:true ratio=float:1.5 text=string:héj"

type answer struct {
	Error      string // as the SDK classes it
	Partitions []string
	First      int64
	Last       int64 // from describe, or as the last event received told
	Empty      bool
	Events     []received
}

type received struct {
	Body, Key, Properties, ContentType string
	Sequence                           int64
	Offset                             string
	Time                               int64 // in milliseconds
}

// sdk starts an order, and gives a way to wait for its answer.
type sdk func(order) func() answer

func program(t *testing.T, cmd *exec.Cmd) sdk {
	orders, err := cmd.StdinPipe()
	harness.Must(t, err)
	stdout, err := cmd.StdoutPipe()
	harness.Must(t, err)
	p, answers := harness.Launch(t, cmd), bufio.NewReader(stdout)
	return func(o order) func() answer {
		harness.Must(t, json.NewEncoder(orders).Encode(o))
		return func() (a answer) {
			t.Helper()
			defer time.AfterFunc(harness.Patience, p.Kill).Stop()
			line, err := answers.ReadBytes('\n')
			if err != nil || json.Unmarshal(line, &a) != nil {
				t.Fatalf("the answer to %s on %s is %q: %v", o.Do, o.Hub, line, err)
			}
			return a
		}
	}
}

func javaScript(t *testing.T, certificate string) sdk {
	cmd := exec.Command(harness.Need(t, "node"), "testdata/client.cjs")
	cmd.Env = append(cmd.Environ(), "NODE_PATH="+harness.Installed(t, "amqp", "node_modules"), "NODE_EXTRA_CA_CERTS="+certificate)
	return program(t, cmd)
}

func python(t *testing.T, certificate string) sdk {
	return program(t, exec.Command(harness.Installed(t, "amqp", "python/bin/python"), "testdata/client.py", certificate))
}

func java(t *testing.T, certificate string) sdk {
	return program(t, exec.Command(harness.Need(t, "java"), "-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", harness.Installed(t, "amqp", "jars")+"/*", "testdata/Client.java", certificate))
}
