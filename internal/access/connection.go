package access

import (
	"strconv"
	"strings"
)

// Connection is an Event Hubs connection string. It has Policy and Key, or Token.
type Connection struct {
	Host        string // with its port, if it has one
	Policy, Key string
	Token       string
	Topic       string // a hint to the client, which limits nothing
	Plain       bool   // the client should not use TLS
}

// ParseConnection reads a connection string. Names may have any case and order.
func ParseConnection(text string) (c Connection, err error) {
	if len(text) > MaxCredentialLength {
		return c, refuse(ErrUnauthenticated, "a connection string has at most %d bytes", MaxCredentialLength)
	}
	for pair := range strings.SplitSeq(strings.TrimSpace(text), ";") {
		switch name, value, _ := strings.Cut(pair, "="); strings.ToLower(strings.TrimSpace(name)) {
		case "endpoint":
			c.Host, _ = splitURI(value)
		case "sharedaccesskeyname":
			c.Policy = value
		case "sharedaccesskey":
			c.Key = value
		case "sharedaccesssignature":
			c.Token = value
		case "entitypath":
			c.Topic = value
		case "usedevelopmentemulator":
			c.Plain, _ = strconv.ParseBool(value)
		}
	}
	hasKey := c.Policy != "" && c.Key != ""
	hasCredentials := c.Token != "" || hasKey
	if c.Host == "" || !hasCredentials {
		return c, refuse(ErrUnauthenticated, "a connection string needs Endpoint, "+
			"and either SharedAccessSignature or SharedAccessKeyName and SharedAccessKey")
	}
	return c, nil
}

// Text gives the connection string, which is a secret.
func (c Connection) Text() string {
	text := "Endpoint=sb://" + c.Host + "/"
	if c.Token != "" {
		text += ";SharedAccessSignature=" + c.Token
	} else {
		text += ";SharedAccessKeyName=" + c.Policy + ";SharedAccessKey=" + c.Key
	}
	if c.Topic != "" {
		text += ";EntityPath=" + c.Topic
	}
	if c.Plain {
		text += ";UseDevelopmentEmulator=true"
	}
	return text
}

// ParseSecret reads a token or a connection string, such as the password that
// a Kafka client gives with the user name $ConnectionString.
func ParseSecret(text string) (Credentials, error) {
	if strings.HasPrefix(strings.TrimSpace(text), TokenPrefix) {
		return Credentials{Token: text}, nil
	}
	c, err := ParseConnection(text)
	return Credentials{Host: c.Host, Token: c.Token, Policy: c.Policy, Key: c.Key}, err
}
