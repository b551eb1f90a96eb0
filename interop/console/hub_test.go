package console_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// hub is a running Weir, whose file listens on ${LISTEN}.
type hub struct {
	*testing.T
	*harness.Process
	file, data, url string
}

func serve(t *testing.T, text string) *hub {
	file := filepath.Join(t.TempDir(), "weir.yaml")
	harness.Must(t, os.WriteFile(file, []byte("listen: {http: '${LISTEN}'}\n"+text), 0o600))
	return serveFile(t, file)
}

func serveFile(t *testing.T, file string) *hub {
	harness.Need(t, "chromium")
	h := &hub{T: t, file: file, data: filepath.Join(t.TempDir(), "data"), url: "http://127.0.0.1:" + harness.FreePort(t)}
	t.Setenv("LISTEN", strings.TrimPrefix(h.url, "http://"))
	h.start()
	return h
}

func (h *hub) start() {
	h.Process = harness.Launch(h.T, harness.Weir(h.T, "run", h.file, "--data", h.data))
	harness.Eventually(h.T, func() error {
		h.MustBeRunning(h.T)
		response, err := http.Get(h.url + "/healthz")
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
}

func (h *hub) reload() { harness.Must(h.T, h.Cmd.Process.Signal(syscall.SIGHUP)) }

// weir runs a command on the hub's data folder.
func (h *hub) weir(args ...string) string {
	return strings.Join(harness.Run(h.T, harness.Weir(h.T, append(args, "--data", h.data)...)), "\n")
}

func (h *hub) post(route string, lines ...string) string {
	h.Helper()
	response, err := http.Post(h.url+"/api/v1/"+route, "", strings.NewReader(strings.Join(lines, "\n")))
	harness.Must(h.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		h.Fatalf("%s: %s %v", route, answer, err)
	}
	return string(answer)
}
