package amqp

import (
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/frame"
)

// maxAudience bounds the path that a token is put for, in bytes.
const maxAudience = 1 << 10

// putToken gives the connection a grant. What that covers, and until when, is
// in the signed token alone: the request's audience only files it. A topic
// that does not exist is left for the link to tell of, as not every SDK shows why a token failed.
func (c *client) putToken(request *frame.Message) error {
	audience := parseAddress(request.Application.Get("name").Text())
	if len(request.Body) != 1 || len(audience.String()) > maxAudience {
		return frame.Errorf(argumentError,
			"put-token takes a token as its body, and as its name a path of up to %d bytes", maxAudience)
	}
	grant, err := c.admit(access.Credentials{Token: request.Body[0].Text()})
	if err != nil {
		return err
	}
	return c.keepGrant(audienceOf(audience), grant)
}
