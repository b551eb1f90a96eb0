// Package disk_test fills a real file system under a hub.
package disk_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/interop/internal/harness"
)

const (
	megabyte = 1 << 20
	refusal  = "the disk is nearly full"
	file     = `
listen: {http: "127.0.0.1:%s", kafka: "127.0.0.1:%s", amqp: "127.0.0.1:%s"}
sources:
  diary: {file: {path: diary.jsonl, follow: true}, to: notes}
  pipe: {stdin: {}, to: notes}
topics:
  bulk: {partitions: 1, retention: %s}
  notes: {partitions: 1}
pipelines:
  copy: {from: notes, steps: [{filter: n > 0}], to: copies}
sinks:
  out: {from: copies, file: {path: out.jsonl}}
`
)

// mount puts a small file system at a path.
func mount(t *testing.T, kind, at string) {
	harness.Must(t, os.Mkdir(at, 0o700))
	args := []string{"-t", "tmpfs", "-o", "size=420m", "tmpfs", at}
	if kind == "ext4" {
		image := filepath.Join(t.TempDir(), "image")
		harness.Run(t, exec.Command(harness.Need(t, "mkfs.ext4"), "-q", "-m", "0", "-b", "4096", image, "480M"))
		args = []string{"-o", "loop,nobarrier", image, at}
	}
	if said, err := exec.Command("mount", args...).CombinedOutput(); err != nil {
		harness.Skip(t, fmt.Sprintf("this needs the privilege to mount %s: %s", kind, said))
	}
	t.Cleanup(func() { harness.Run(t, exec.Command("umount", at)) })
}

type hub struct {
	*harness.Node
	t                 *testing.T
	http, kafka, amqp string
}

func (h *hub) start(retention, stdin string, args ...string) {
	h.Define(file, h.http, h.kafka, h.amqp, retention)
	cmd := h.Command(append([]string{"run", "weir.yaml"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	h.Process = harness.Launch(h.t, cmd)
	harness.Eventually(h.t, func() error {
		h.MustBeRunning(h.t)
		_, _, err := h.ask("/healthz", nil)
		return err
	})
}

// ask posts a body, if there is one.
func (h *hub) ask(path string, body []byte) (status int, answer string, err error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(h.t.Context(), method, "http://127.0.0.1:"+h.http+path, bytes.NewReader(body))
	harness.Must(h.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (h *hub) shows(path string, status int, text string) {
	h.t.Helper()
	harness.Eventually(h.t, func() error {
		got, answer, err := h.ask(path, nil)
		if err == nil && (got != status || !strings.Contains(answer, text)) {
			err = fmt.Errorf("%s gives %d and no %q: %.300s", path, got, text, answer)
		}
		return err
	})
}

func (h *hub) post(topic string, body []byte) error {
	status, answer, err := h.ask("/api/v1/topics/"+topic+"/events", body)
	if err == nil && status != http.StatusCreated {
		err = fmt.Errorf("%d %s", status, answer)
	}
	return err
}

func (h *hub) produce(body []byte) error {
	client, err := kgo.NewClient(kgo.SeedBrokers("127.0.0.1:"+h.kafka), kgo.DisableIdempotentWrite(), kgo.RecordRetries(1))
	harness.Must(h.t, err)
	defer client.Close()
	return client.ProduceSync(h.t.Context(), &kgo.Record{Topic: "notes", Value: body}).FirstErr()
}

func (h *hub) send(body []byte) error {
	ctx := h.t.Context()
	conn, err := amqp.Dial(ctx, "amqp://127.0.0.1:"+h.amqp, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	harness.Must(h.t, err)
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	harness.Must(h.t, err)
	sender, err := session.NewSender(ctx, "notes", nil)
	harness.Must(h.t, err)
	return sender.Send(ctx, amqp.NewMessage(body), nil)
}

func (h *hub) publish(body []byte) error {
	cmd := h.Command("publish", "notes")
	cmd.Stdin = bytes.NewReader(body)
	if said, err := cmd.CombinedOutput(); err != nil {
		return errors.New(string(said))
	}
	return nil
}

// atEveryDoor sends the notes 3 to 6.
func (h *hub) atEveryDoor() map[string]error {
	return map[string]error{"HTTP": h.post("notes", note(3)), "Kafka": h.produce(note(4)), "AMQP": h.send(note(5)), "weir publish": h.publish(note(6))}
}

func note(n int) []byte { return fmt.Appendf(nil, `{"n":%d}`, n) }

// fill takes all that is left of a disk, as another program might.
func fill(t *testing.T, path string) {
	filler, err := os.Create(path)
	harness.Must(t, err)
	defer filler.Close()
	for _, size := range []int{megabyte, 4096} {
		for err = nil; err == nil; {
			_, err = filler.Write(make([]byte, size))
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
	}
}

func free(t *testing.T, path string) int64 {
	var stat syscall.Statfs_t
	harness.Must(t, syscall.Statfs(path, &stat))
	return int64(stat.Bavail) * stat.Bsize
}

func TestAFullDiskRefusesEventsLosesNoneAndRecoversByItself(t *testing.T) {
	for _, kind := range []string{"tmpfs", "ext4"} {
		t.Run(kind, func(t *testing.T) {
			h := &hub{harness.NewNode(t, ""), t, harness.FreePort(t), harness.FreePort(t), harness.FreePort(t)}
			data, diary := filepath.Join(h.Folder, "weir-data"), filepath.Join(h.Folder, "diary.jsonl")
			mount(t, kind, data)
			harness.Must(t, os.WriteFile(diary, nil, 0o600))
			h.start("7d", "", "--except", "copy")
			harness.Must(t, h.post("notes", note(1)))

			acknowledged := h.fillWithEvents()
			harness.Must(t, os.WriteFile(diary, append(note(2), '\n'), 0o600))
			filler := filepath.Join(data, "filler")
			fill(t, filler)
			h.mustRefuse()

			h.Kill()
			h.start("7d", string(note(7))+"\n")
			h.mustRefuse()
			for _, part := range []string{"diary", "pipe", "copy"} {
				h.AwaitTrouble(part, refusal)
			}
			h.shows("/api/v1/verify", http.StatusOK, fmt.Sprintf(`"events":%d,`, acknowledged+1))
			h.shows(fmt.Sprint("/api/v1/topics/bulk/events?from=0:", acknowledged-1), http.StatusOK, `"bulk"`)

			before := free(t, data)
			h.Define(file, h.http, h.kafka, h.amqp, "1s")
			harness.Must(t, h.Cmd.Process.Signal(syscall.SIGHUP))
			harness.Eventually(t, func() error {
				if h.MustBeRunning(t); free(t, data) < before+100*megabyte {
					return errors.New("retention has given no space back")
				}
				return nil
			})

			harness.Must(t, os.Remove(filler))
			h.shows("/healthz", http.StatusOK, "ok")
			for door, err := range h.atEveryDoor() {
				if err != nil {
					t.Errorf("with room, %s gives %v", door, err)
				}
			}
			h.AwaitWritten("out", 7)
			h.Stop(t)
			h.mustHaveEachNoteOnce(7)
			harness.Run(t, h.Command("verify"))
		})
	}
}

func (h *hub) fillWithEvents() (acknowledged int) {
	noise := make([]byte, megabyte/2)
	rand.Read(noise)
	body := fmt.Appendf(nil, `{"bulk":%q}`, base64.StdEncoding.EncodeToString(noise))
	for ; ; acknowledged++ {
		if err := h.post("bulk", body); err != nil {
			if !strings.HasPrefix(err.Error(), "507 ") {
				h.t.Fatal(err)
			}
			return acknowledged
		}
	}
}

func (h *hub) mustRefuse() {
	h.t.Helper()
	for door, err := range h.atEveryDoor() {
		if !errors.Is(err, kerr.KafkaStorageError) && !strings.Contains(fmt.Sprint(err), refusal) {
			h.t.Errorf("on a full disk, %s gives %v", door, err)
		}
	}
	h.shows("/healthz", http.StatusServiceUnavailable, refusal)
	h.shows("/metrics", http.StatusOK, "weir_store_writable 0")
	if status := harness.Run(h.t, h.Command("status")); !strings.Contains(strings.Join(status, "\n"), "Events are refused: "+refusal) {
		h.t.Errorf("the status is %q", status)
	}
}

func (h *hub) mustHaveEachNoteOnce(last int) {
	out, err := os.ReadFile(filepath.Join(h.Folder, "out.jsonl"))
	harness.Must(h.t, err)
	var want []string
	for n := 1; n <= last; n++ {
		want = append(want, string(note(n)))
	}
	if got := slices.Sorted(strings.FieldsSeq(string(out))); !slices.Equal(got, want) {
		h.t.Errorf("the sink has %q", got)
	}
}
