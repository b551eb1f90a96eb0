// Package tlsclient is the "tls" setting of all that connects to a server.
package tlsclient

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/weir/weir/engine/flow"
)

// Settings names the files of an encrypted connection.
type Settings struct {
	CA   flow.Path `key:"ca" doc:"A PEM file of the authorities to trust, in place of the system's."`
	Cert flow.Path `key:"cert" doc:"A PEM file with the client's certificate, for a server that asks for one."`
	Key  flow.Path `key:"key" doc:"A PEM file with that certificate's private key."`
}

// Check reports a mistake under the key "tls", as [flow.Checker.Errorf] takes it. It does no I/O.
func (s Settings) Check(errorf func(key, format string, args ...any)) {
	if (s.Cert == "") != (s.Key == "") {
		errorf("tls", `"cert" and "key" go together: give both or neither`)
	}
}

// Config reads the files.
func (s Settings) Config() (*tls.Config, error) {
	config := &tls.Config{}
	if s.CA != "" {
		pem, err := os.ReadFile(string(s.CA))
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if ok := config.RootCAs.AppendCertsFromPEM(pem); !ok {
			return nil, fmt.Errorf("tls: %s holds no certificate in PEM form", s.CA)
		}
	}
	if s.Cert != "" {
		pair, err := tls.LoadX509KeyPair(string(s.Cert), string(s.Key))
		if err != nil {
			return nil, fmt.Errorf("tls: %s and %s: %w", s.Cert, s.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
