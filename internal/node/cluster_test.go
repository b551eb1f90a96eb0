package node_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/kafkalog/kafkatest"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines"
)

const (
	key        = "correct-horse-battery"
	sharedFile = `
listen: {http: "127.0.0.1:0"}
access:
  root: {key: ` + key + `, rights: [manage]}
topics:
  trips: {partitions: 3, key: truck}
`
)

// process is a run on Kafka, which may still be starting.
type process struct {
	*testing.T
	url string

	mu     sync.Mutex
	logged bytes.Buffer
}

func (p *process) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.logged.Write(line)
}

func (p *process) find(pattern string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return regexp.MustCompile(pattern).FindString(p.logged.String())
}

func (p *process) until(what string, holds func() bool) {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("waited in vain until %s:\n%s", what, p.find("(?s).*"))
		}
	}
}

func start(t *testing.T, broker *kafkatest.Broker) *process {
	loaded, findings := pipelines.Load("weir.yaml", []byte(sharedFile), pipelines.Options{Kafka: []string{broker.Address}})
	if loaded == nil {
		t.Fatal(findings)
	}
	p := &process{T: t}
	options := node.Options{Dir: t.TempDir(), Memory: node.DefaultMemory, Logger: slog.New(slog.NewTextHandler(p, nil)), Stdout: io.Discard}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		run, err := node.Start(t.Context(), options, []*plan.Plan{loaded}, node.Choices{})
		if err == nil {
			<-t.Context().Done()
			_, err = run.Close(t.Context())
		}
		if err != nil {
			t.Error(err)
		}
	})
	p.until("it listens", func() bool { p.url = p.find(`http://[\d.:]+`); return p.url != "" })
	return p
}

func sign(path string) string {
	return access.Sign("sb://127.0.0.1/"+path, "root", key, time.Now().Add(time.Hour))
}

func (p *process) call(method, path, body string, headers ...string) (status int, answer string) {
	p.Helper()
	request, _ := http.NewRequestWithContext(context.Background(), method, p.url+path, strings.NewReader(body))
	request.Close = true
	request.Header.Set("Authorization", sign(""))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (p *process) expect(status int, part, method, path, body string, headers ...string) {
	p.Helper()
	if got, answer := p.call(method, path, body, headers...); got/100 != status/100 || status >= 400 && got != status || !strings.Contains(answer, part) {
		p.Fatalf("%s %s gave %d %s, want %d and %q", method, path, got, answer, status, part)
	}
}

func (p *process) awaitHealth(want int) {
	p.Helper()
	p.until("the health has changed", func() bool { status, _ := p.call("GET", "/healthz", ""); return status == want })
}

const events = "/api/v1/topics/trips/events"

func TestEveryProcessOnKafkaAnswersAlike(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t)
	one, two := start(t, broker), start(t, broker)
	one.awaitHealth(200)
	two.awaitHealth(200)

	one.expect(200, "", "POST", events, `{"truck":"a"}`)
	two.expect(200, `"key":"a"`, "GET", events, "")
	two.expect(200, "weir_topic", "GET", "/metrics", "")
	two.expect(401, "", "GET", events, "", "Authorization", "")
	two.expect(400, "needs a hub", "POST", events, "{}", "Idempotency-Key", "1")
	two.expect(404, "no topic", "GET", "/api/v1/topics/weir.default.board/events", "")

	device := sign("trips/publishers/device")
	two.expect(200, "", "POST", events, "{}", "Authorization", device)
	one.expect(200, "", "PUT", "/api/v1/topics/trips/revoked/device", "")
	two.until("it knows of the revocation", func() bool {
		_, revoked := two.call("GET", "/api/v1/topics/trips/revoked", "")
		return strings.Contains(revoked, "device")
	})
	two.expect(401, "revoked", "POST", events, "{}", "Authorization", device)
	three := start(t, broker)
	three.awaitHealth(200)
	three.expect(401, "revoked", "POST", events, "{}", "Authorization", device)
}

func TestAProcessWaitsForItsBrokersAndSaysSo(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t)
	broker.Stop()
	p := start(t, broker)
	p.until("it says why it waits", func() bool { return p.find("brokers cannot be reached") != "" })
	p.expect(503, "cannot be reached", "GET", "/healthz", "")
	p.expect(503, "cannot be reached", "POST", events, "{}")
	broker.Resume()
	p.awaitHealth(200)
	p.expect(200, "", "POST", events, "{}")

	broker.Stop()
	p.awaitHealth(503)
	p.expect(503, "cannot be reached", "POST", events, "{}")
	broker.Resume()
	p.awaitHealth(200)
	p.expect(200, `"offset":0`, "GET", events, "")
}
