package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
)

// connectionUser is the name with which the password is an Event Hubs connection string.
const connectionUser = "$ConnectionString"

func (c *conn) saslAuthenticate(r *kmsg.SASLAuthenticateRequest) *kmsg.SASLAuthenticateResponse {
	err := refuse(kerr.IllegalSaslState, "SaslAuthenticate comes once, after SaslHandshake")
	if c.sasl == saslBegun {
		err = c.logIn(r.SASLAuthBytes)
	}
	if err != nil {
		c.afterAnswer = func() { c.disconnect(err) }
	}
	forbidden := errorCode{access.ErrForbidden, kerr.SaslAuthenticationFailed}
	return &kmsg.SASLAuthenticateResponse{
		ErrorCode: codeOr(kerr.SaslAuthenticationFailed, err, forbidden), ErrorMessage: message(err),
	}
}

// authenticateBare is for the oldest handshake, whose only way to refuse is to disconnect.
func (c *conn) authenticateBare(f frame) error {
	defer c.release(f)
	err := c.logIn(f.bytes)
	if err == nil {
		c.loggedIn.Store(true)
		c.write(make([]byte, 4))
	}
	return err
}

func (c *conn) logIn(plain []byte) error {
	fields := strings.SplitN(string(plain), "\x00", 4)
	if len(fields) != 3 || fields[0] != "" && fields[0] != fields[1] {
		return errors.New("SASL PLAIN needs a user name and a password, and no other identity")
	}
	credentials, unreadable := access.Credentials{Policy: fields[1], Key: fields[2]}, error(nil)
	if credentials.Policy == connectionUser {
		credentials, unreadable = access.ParseSecret(fields[2])
	}
	if err := c.admit(credentials); err != nil {
		if credentials.Policy == "" && fields[1] == "" {
			return fmt.Errorf("the user name is empty, as when a shell has expanded %s", connectionUser)
		}
		return cmp.Or(unreadable, err)
	}
	c.sasl = saslDone
	return nil
}
