package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const mechanism = "PLAIN"

// saslStep is how far a connection has come in logging in.
type saslStep uint8

const (
	saslUnused saslStep = iota
	saslBare            // the next frame is the credentials, with no header
	saslBegun
	saslDone
)

func (c *conn) saslHandshake(r *kmsg.SASLHandshakeRequest) *kmsg.SASLHandshakeResponse {
	response := &kmsg.SASLHandshakeResponse{SupportedMechanisms: []string{mechanism}}
	switch {
	case c.sasl != saslUnused:
		response.ErrorCode = kerr.IllegalSaslState.Code
	case r.Mechanism != mechanism:
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
	case r.Version == 0:
		c.sasl = saslBare
	default:
		c.sasl = saslBegun
	}
	return response
}
