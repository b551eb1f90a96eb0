// Package amqp holds Weir's AMQP door to Azure's Event Hubs SDKs.
package amqp

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/interop/internal/harness"
)

const policy, key = "ops", "the-key"

// hub is Weir with its three doors on loopback.
type hub struct {
	*harness.Node
	t                 *testing.T
	amqp, http, kafka string // addresses
	certificate       string // a path, or empty for plain text
}

func startHub(t *testing.T, file string) *hub { return launch(t, "", file) }

func launch(t *testing.T, certificate, file string) *hub {
	address := func() string { return "127.0.0.1:" + harness.FreePort(t) }
	h := &hub{t: t, amqp: address(), http: address(), kafka: address(), certificate: certificate}
	secure := ""
	if certificate != "" {
		secure = fmt.Sprintf(", tls: {cert: %q, key: %[1]q}", certificate)
	}
	h.Node = harness.NewNode(t, "listen: {amqp: %q, http: %q, kafka: %q%s}\naccess: {%s: {key: %s, rights: [manage]}}\n%s",
		h.amqp, h.http, h.kafka, secure, policy, key, file)
	h.Start()
	return h
}

// startSecureHub has a certificate for 127.0.0.1 that is its own authority.
func startSecureHub(t *testing.T, file string) *hub {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	self := &x509.Certificate{
		Subject: pkix.Name{CommonName: "127.0.0.1"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"127.0.0.1"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, self, self, private.Public(), private)
	harness.Must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	harness.Must(t, err)
	path := filepath.Join(t.TempDir(), "hub.pem")
	harness.Must(t, os.WriteFile(path, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})), 0o600))
	return launch(t, path, file)
}

func (h *hub) connection() string {
	text := "Endpoint=sb://" + h.amqp + "/;SharedAccessKeyName=" + policy + ";SharedAccessKey=" + key
	if h.certificate == "" {
		text += ";UseDevelopmentEmulator=true"
	}
	return text
}

// ask makes an HTTP request that must succeed. Headers are names and values in turn.
func (h *hub) ask(method, path, body string, headers ...string) []byte {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.t.Context(), method, "http://"+h.http+path, strings.NewReader(body))
	harness.Must(h.t, err)
	request.SetBasicAuth(policy, key)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	harness.Must(h.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		h.t.Fatalf("%s %s: %s %s %v", method, path, response.Status, answer, err)
	}
	return answer
}

type group struct {
	Name    string
	Lag     int
	Members []struct{ Client string }
}

// awaitGroup waits until the listing has a group with so many readers.
func (h *hub) awaitGroup(name string, readers int) (found group) {
	h.t.Helper()
	harness.Eventually(h.t, func() error {
		var groups []group
		harness.Must(h.t, json.Unmarshal(h.ask("GET", "/api/v1/groups", ""), &groups))
		i := slices.IndexFunc(groups, func(g group) bool { return g.Name == name && len(g.Members) == readers })
		if i < 0 {
			return fmt.Errorf("no group %s has %d readers: %+v", name, readers, groups)
		}
		found = groups[i]
		return nil
	})
	return found
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.600s, want %.600s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}
