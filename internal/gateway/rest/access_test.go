package rest_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/gateway/rest"
)

const guarded = file + `
access:
  sender: {key: sender-key, rights: [send]}
  reader: {key: reader-key, rights: [listen]}
  ops: {key: [newer-key, ops-key], rights: [manage]}
  here: {key: here-key, rights: [manage], topics: [wide]}
  elsewhere: {key: elsewhere-key, rights: [manage], topics: [in]}
`

// fill makes a route's path one that leads somewhere, and changes little.
func fill(path, topic string) string {
	path = strings.NewReplacer("{topic}", topic, "{queue}", "work", "{partition}", "0", "{pipeline}", "count").Replace(path)
	return strings.NewReplacer("{", "", "}", "").Replace(path)
}

func TestEveryRouteLetsInOnlyThoseWithItsRight(t *testing.T) {
	h := serve(t, guarded)
	callers := map[string]string{
		"nobody": "", "forger": strings.Replace(signed("sender", ""), "skn=sender", "skn=ops", 1),
		"sender": signed("sender", ""), "reader": signed("reader", ""), "ops": signed("ops", ""),
		"here": signed("here", ""), "elsewhere": signed("elsewhere", ""),
		"token-here": signed("ops", "wide"), "token-elsewhere": signed("ops", "wid"),
		"device": signed("ops", "wide/publishers/device"),
	}
	const (
		all       = "nobody forger sender reader ops here elsewhere token-here token-elsewhere device"
		managers  = "ops here token-here"
		senders   = managers + " sender"
		readers   = managers + " reader"
		operators = "ops"
	)
	table := map[string]string{
		"GET /healthz": all, "GET ~openapi.yaml": all,

		"POST ~topics/{topic}/events": senders + " device", "POST /{topic}/messages": senders,
		"POST /{topic}/partitions/{partition}/messages": senders, "POST /{topic}/publishers/{publisher}/messages": senders,

		"GET ~topics/{topic}": readers, "GET ~topics/{topic}/events": readers, "GET ~topics/{topic}/groups/{group}": readers,
		"POST ~topics/{topic}/groups/{group}/members": readers, "POST ~topics/{topic}/groups/{group}/checkpoint": readers,
		"POST ~topics/{topic}/groups/{group}/members/{member}/heartbeat": readers, "DELETE ~topics/{topic}/groups/{group}/members/{member}": readers,
		"GET ~topics/{topic}/search": readers, "GET ~topics/{topic}/chart": readers, "GET ~topics/{topic}/rate": readers,
		"GET ~queues/{queue}": readers, "POST ~queues/{queue}/receive": readers,
		"POST ~queues/{queue}/ack": readers, "POST ~queues/{queue}/nack": readers, "POST ~queues/{queue}/renew": readers,

		"DELETE ~topics/{topic}": managers, "POST ~topics/{topic}/groups/{group}/reset": managers,
		"GET ~topics/{topic}/revoked": managers, "PUT ~topics/{topic}/revoked/{publisher}": managers, "DELETE ~topics/{topic}/revoked/{publisher}": managers,
		"GET /{topic}/revokedpublishers": managers, "PUT /{topic}/revokedpublishers/{publisher}": managers, "DELETE /{topic}/revokedpublishers/{publisher}": managers,

		"GET /metrics": operators, "GET ~status": operators, "GET ~usage": operators, "GET ~topics": operators, "POST ~topics": operators,
		"GET ~groups": operators, "DELETE ~groups/{group}": operators, "GET ~queues": operators, "POST ~flush": operators,
		"GET ~backup": operators, "GET ~verify": operators, "GET ~graph": operators, "GET ~pipelines/{pipeline}": operators, "POST ~pipelines/{pipeline}/check": operators,
		"GET ~pipelines/{pipeline}/state": operators, "POST ~pipelines/{pipeline}/replay": operators, "POST ~parts/{part}/redrive": operators,
	}
	if len(table) != len(rest.Routes()) {
		t.Errorf("the table has %d routes, and the door %d", len(table), len(rest.Routes()))
	}
	for _, route := range rest.Routes() {
		name := route.Method + " " + strings.Replace(route.Path, "/api/v1/", "~", 1)
		for caller, header := range callers {
			got := h.ask(fill(name, "wide"), "{}", header)
			refusal := http.StatusForbidden
			if caller == "nobody" || caller == "forger" || strings.HasPrefix(route.Path, "/{topic}") {
				refusal = http.StatusUnauthorized
			}
			allowed := slices.Contains(strings.Fields(table[name]), caller)
			if allowed && (got.status == 401 || got.status == 403 || got.status >= 500) || !allowed && got.status != refusal {
				t.Errorf("%s by %s: %d %s", name, caller, got.status, got.body)
			}
		}
	}
}

func TestASenderLearnsNoOtherTopicsName(t *testing.T) {
	h := serve(t, guarded)
	h.ask("POST /wid/messages", "1", signed("sender", "")).is(404, `no topic \\"wid\\""`)
	h.ask("POST /wid/messages", "1", signed("ops", "")).is(404, `did you mean`)
}

func basic(policy, key string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(policy+":"+key))
}

func TestRevokingAPublisherEndsItsConnection(t *testing.T) {
	h := serve(t, guarded)
	device, ops := signed("sender", "wide/publishers/truck"), basic("ops", "newer-key")
	conn, err := net.Dial("tcp", strings.TrimPrefix(h.url, "http://"))
	must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /wide/publishers/truck/messages HTTP/1.1\r\nHost: hub\r\n%s\r\nContent-Length: 1\r\n\r\n1", device)
	answers := bufio.NewReader(conn)
	if line, _ := answers.ReadString('\n'); !strings.Contains(line, "201") {
		t.Fatal(line)
	}
	h.ask("PUT /wide/RevokedPublishers/truck", "<entry/>", ops).is(201, `<Name>truck</Name>`)
	must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.Copy(io.Discard, answers)
	must(t, err)
	h.ask("PUT /wide/revokedpublishers/truck", "", ops).is(409, `already`)
	h.ask("POST /wide/publishers/truck/messages", "1", device).is(401, `revoked`)
	h.ask("POST ~topics/wide/events", "1", device).is(401, `revoked`)
	h.ask("GET /wide/revokedpublishers", "", ops).is(200, `^<feed .*<entry .*<RevokedPublisherDescription .*truck`)
	h.ask("DELETE /wide/revokedpublishers/truck", "", ops).is(200, ``)
	h.ask("POST ~topics/wide/events", "1", device).is(201, ``)
}

func TestAReloadThatDropsAKeyEndsItsStreams(t *testing.T) {
	h := serve(t, guarded)
	response := h.open("GET ~topics/in/events?follow", "", signed("ops", ""))
	defer response.Body.Close()
	must(t, h.run.Reload(t.Context(), 0, load(t, strings.Replace(guarded, ", ops-key", "", 1))))
	if text, _ := io.ReadAll(response.Body); !strings.HasPrefix(string(text), `{"error":{"code":"unauthorized"`) {
		t.Errorf("the stream ended with %s", text)
	}
	h.ask("GET ~topics", "", signed("ops", "")).is(401, ``)
	h.ask("GET ~topics", "", "Authorization: Bearer Endpoint=sb://h/;SharedAccessKeyName=ops;SharedAccessKey=newer-key").is(200, ``)
}

func TestWebPagesCannotDriveAnOpenHub(t *testing.T) {
	h := serve(t, file)
	for _, header := range []string{"Origin: https://example.com", "Origin: null", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: cross-site", "Host: example.com", "Host: localhost.example.com"} {
		h.ask("POST ~topics/in/events", "1", header).is(403, `forbidden`)
		h.ask("POST /in/messages", "1", header).is(401, `forbidden`)
		h.ask("GET /metrics", "", header).is(403, `forbidden`)
	}
	for _, header := range []string{"Origin: " + h.url, "Sec-Fetch-Site: same-origin", "Host: default.localhost:80", "Host: [::1]"} {
		h.ask("GET ~topics/in", "", header).is(200, `"events":0,`)
	}
}

func TestNamespacesShareAPortAndNothingElse(t *testing.T) {
	of := func(name string) string {
		return fmt.Sprintf("namespace: %s\ntopics: {t: {}}\naccess: {ops: {key: %[1]s-key, rights: [manage]}}\n", name)
	}
	h := serve(t, listening+of("a")+"throughput_units: 1", of("b"))
	a, b, many := basic("ops", "a-key"), basic("ops", "b-key"), strings.Repeat("1\n", 60_000)
	h.ask("POST ~topics/t/events", many, a).is(201, ``)
	if got := h.ask("POST ~topics/t/events", "1", a).is(429, `"code":"throttled".*"retry_after":"`); got.header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	h.ask("POST /t/messages", "1", a).is(503, `throttled`)
	h.ask("POST /t/messages", "1", b, "Host: b.example.com").is(201, ``)
	h.ask("POST /t/messages", "1", b, "Host: a.example.com").is(401, ``)
	h.ask("GET ~topics/t?namespace=a", "", b).is(401, ``)
	h.ask("GET ~topics/t", "", b).is(200, `"events":1,`)
	if got := h.ask("GET /metrics", "", a).is(200, `weir_throttled_total{namespace="a"} 2`); strings.Contains(got.body, `namespace="b"`) {
		t.Error("one namespace sees another's metrics")
	}
	must(t, h.run.Reload(t.Context(), 0, load(t, listening+of("a")+"throughput_units: 1000")))
	h.ask("POST ~topics/t/events", many, a).is(201, ``)
}

// certify writes a new certificate for 127.0.0.1, and gives a client that trusts it alone.
func certify(t *testing.T, path string) *http.Client {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...)
	must(t, os.WriteFile(path, text, 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
}

func TestAReloadReadsTheCertificateAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hub.pem")
	text := fmt.Sprintf("listen: {http: '127.0.0.1:0', tls: {cert: %q, key: %[1]q}}\ntopics: {t: {}}", path)
	client := certify(t, path)
	h := serve(t, text)
	h.client = client
	h.ask("POST /t/messages", "1").is(201, ``)

	must(t, os.WriteFile(path, nil, 0o600))
	for pattern, wrong := range map[string]string{"cannot use the certificate": text, "needs a restart": listening} {
		if err := h.run.Reload(t.Context(), 0, load(t, wrong)); err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, pattern)
		}
	}
	h.ask("POST /t/messages", "2").is(201, ``)

	h.client = certify(t, path)
	must(t, h.run.Reload(t.Context(), 0, load(t, text)))
	h.ask("GET ~topics/t/events", "").is(200, `^.*\n.*\n$`)
}
