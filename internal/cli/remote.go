package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/service/client"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/wake"
)

const (
	tokenVariable = "WEIR_TOKEN"
	// signedFor is the life of a token that a command makes for itself from a key.
	signedFor = time.Hour
	// restartTimeout is how long a hub that has answered may then be away, as for a restart.
	restartTimeout = time.Minute
	remotePause    = 250 * time.Millisecond
	dialTimeout    = 10 * time.Second
)

// remote is the hub that --hub names.
type remote struct {
	client    *client.Client
	transport *http.Transport
	secret    access.Credentials
	answered  atomic.Bool
}

// hubURL never quotes the flag, which may hold a key.
func (a *app) hubURL() (*url.URL, error) {
	text := a.hub
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || !isHubAddress(address) {
		return nil, mistakef("--hub needs an address like http://127.0.0.1:8080 or https://fleet.example.com")
	}
	return address, nil
}

func isHubAddress(address *url.URL) bool {
	overHTTP := address.Scheme == "http" || address.Scheme == "https"
	return overHTTP && address.Host != "" && address.RawQuery == ""
}

func (a *app) remote() (*remote, error) {
	address, err := a.hubURL()
	if err != nil {
		return nil, err
	}
	r := &remote{transport: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout:   dialTimeout,
		ExpectContinueTimeout: 24 * time.Hour, // see client.Client
	}}
	if text := cmp.Or(a.token, os.Getenv(tokenVariable)); text != "" {
		if r.secret, err = access.ParseSecret(text); err != nil {
			return nil, mistakef("--token and %s take what weir token prints: %v", tokenVariable, err)
		}
	}
	if a.authority != "" {
		pem, err := os.ReadFile(a.authority)
		if err != nil {
			return nil, mistakef("--ca: %v", err)
		}
		r.transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !r.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, mistakef("--ca: %s holds no certificate in PEM", a.authority)
		}
	}
	r.client = client.New(address.String(), a.namespace, r)
	return r, nil
}

// RoundTrip adds the credentials. A key stays here, and only signs.
func (r *remote) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Response != nil {
		return nil, mistakef("it redirects to %s: give that to --hub, if it is to be trusted", request.URL.Host)
	}
	token := strings.TrimSpace(r.secret.Token)
	if token == "" && r.secret.Key != "" {
		token = access.Sign("sb://"+r.secret.Host+"/", r.secret.Policy, r.secret.Key, time.Now().Add(signedFor))
	}
	if token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", token)
	}
	response, err := r.transport.RoundTrip(request)
	if err == nil {
		r.answered.Store(true)
	}
	return response, err
}

// Do calls ask again while the hub throttles it or is away for a moment, and
// when a token that was signed here has run out in the middle of a long read.
func (r *remote) Do(ctx context.Context, ask func(api.Namespace) error) error {
	served := time.Now()
	for {
		began := time.Now()
		err := ask(r.client)
		if err == nil {
			return nil
		}
		lasted, failure := time.Since(began) > 2*dialTimeout, api.ErrorOf(err)
		if lasted || failure.Code == api.Throttled {
			served = time.Now()
		}
		throttled := failure.Code == api.Throttled
		restarting := failure.Code == api.Unavailable && r.answered.Load() && time.Since(served) < restartTimeout
		tokenExpired := failure.Code == api.Unauthorized && lasted && r.secret.Key != ""
		if !throttled && !restarting && !tokenExpired {
			return err
		}
		if err := wake.After(ctx, cmp.Or(time.Duration(failure.RetryAfter), remotePause)); err != nil {
			return err
		}
	}
}

func (r *remote) Backup(ctx context.Context, to io.Writer) (summary backup.Summary, err error) {
	err = r.Do(ctx, func(api.Namespace) (err error) {
		summary, err = r.client.Backup(ctx, to)
		return err
	})
	return summary, err
}

func (r *remote) Verify(ctx context.Context) (report status.VerifyReport, err error) {
	err = r.Do(ctx, func(api.Namespace) (err error) {
		report, err = r.client.Verify(ctx)
		return err
	})
	return report, err
}

func (r *remote) Close() error {
	r.transport.CloseIdleConnections()
	return nil
}
