package cli

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/service/api"
)

func TestAPrivateCertificateIsTrustedOnlyThroughCA(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "[]") }))
	defer server.Close()
	file := func(text []byte) string {
		path := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	ask := func(authority string) error {
		r, err := (&app{hub: server.URL, authority: authority}).remote()
		if err != nil {
			return err
		}
		defer r.Close()
		return r.Do(t.Context(), func(hub api.Namespace) error { _, err := hub.Topics(t.Context()); return err })
	}
	if err := ask(file(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))); err != nil {
		t.Errorf("with its certificate: %v", err)
	}
	for authority, want := range map[string]string{"": "certificate", file([]byte("text")): "holds no certificate"} {
		if err := ask(authority); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--ca %q: got %v, want %q", authority, err, want)
		}
	}
}
