// Package kafkaclient says how to reach a Kafka cluster: the settings as a Weir
// file gives them, and the client options that follow from them.
package kafkaclient

import (
	"net"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/tlsclient"
)

// Settings may be embedded in a larger declaration.
type Settings struct {
	Brokers []string            `key:"brokers" required:"true" doc:"The host and port of one or more of the cluster's brokers."`
	TLS     *tlsclient.Settings `key:"tls" doc:"Encrypts the connections. An empty map trusts the system's certificate authorities."`
	SASL    *SASL               `key:"sasl" doc:"Logs in with a user and a password."`
}

// SASL is a login.
type SASL struct {
	Mechanism string      `key:"mechanism" default:"plain" enum:"plain,scram-sha-256,scram-sha-512" doc:"How the password is proved."`
	User      string      `key:"user" required:"true" doc:"The user's name. For Event Hubs, $ConnectionString."`
	Password  flow.Secret `key:"password" required:"true" doc:"The password. For Event Hubs, the whole connection string."`
}

// Check reports each mistake with the key that has it, as [flow.Checker.Errorf] takes them. It does no I/O.
func (s Settings) Check(errorf func(key, format string, args ...any)) {
	for _, broker := range s.Brokers {
		host, port, err := net.SplitHostPort(broker)
		number, _ := strconv.ParseUint(port, 10, 64)
		switch {
		case strings.ContainsAny(broker, "/@"): // not quoted, for a URL may hold a password
			errorf("brokers", `a broker is a host and a port, such as kafka:9092, not a URL: "tls" and "sasl" say the rest`)
		case strings.Contains(broker, ","):
			errorf("brokers", "%q names several brokers: write them as a list, [a:9092, b:9092]", broker)
		case err != nil || host == "" || number < 1 || number > 65535:
			errorf("brokers", "%q is not a host and a port, such as kafka:9092", broker)
		}
	}
	if s.TLS != nil {
		s.TLS.Check(errorf)
	}
	if s.SASL != nil && (s.SASL.User == "" || s.SASL.Password == "") {
		errorf("sasl", `"sasl" needs a "user" and a "password" that are not empty`)
	}
}

// Options gives the options for [kgo.NewClient]. It reads the certificate files.
func (s Settings) Options() ([]kgo.Opt, error) {
	options := []kgo.Opt{kgo.SeedBrokers(s.Brokers...), kgo.ClientID("weir")}
	if s.TLS != nil {
		config, err := s.TLS.Config()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if s.SASL != nil {
		options = append(options, kgo.SASL(s.SASL.mechanism()))
	}
	return options, nil
}

func (s SASL) mechanism() sasl.Mechanism {
	switch s.Mechanism {
	case "scram-sha-256":
		return scram.Auth{User: s.User, Pass: string(s.Password)}.AsSha256Mechanism()
	case "scram-sha-512":
		return scram.Auth{User: s.User, Pass: string(s.Password)}.AsSha512Mechanism()
	}
	return plain.Auth{User: s.User, Pass: string(s.Password)}.AsMechanism()
}
