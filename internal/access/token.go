package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// TokenPrefix starts every Shared Access Signature.
const TokenPrefix = "SharedAccessSignature "

// MaxCredentialLength bounds a token or connection string, in bytes.
const MaxCredentialLength = 8 << 10

// Sign makes a Shared Access Signature for all that lies under uri, as in
// "sb://fleet.example.com/gps/publishers/truck-7".
func Sign(uri, policy, key string, expires time.Time) string {
	resource, expiry := url.QueryEscape(uri), strconv.FormatInt(expires.Unix(), 10)
	signed := base64.StdEncoding.EncodeToString(signature(key, resource, expiry))
	return TokenPrefix + "sr=" + resource + "&sig=" + url.QueryEscape(signed) +
		"&se=" + expiry + "&skn=" + url.QueryEscape(policy)
}

// signature uses the key's own bytes and the resource as the token spells it,
// since Azure's clients each escape it in their own way.
func signature(key, resource, expiry string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(resource + "\n" + expiry))
	return mac.Sum(nil)
}

// token is a Shared Access Signature that has been read, but not verified.
type token struct {
	resource, expiry string // as they were signed
	signature        []byte
	policy           string
	expires          time.Time
	host             string
	scope            []string // the resource's path
}

func parseToken(text string) (*token, error) {
	fields, ok := strings.CutPrefix(strings.TrimSpace(text), TokenPrefix)
	if !ok || len(text) > MaxCredentialLength {
		return nil, refuse(ErrUnauthenticated, "a token starts with %q, and has at most %d bytes",
			TokenPrefix, MaxCredentialLength)
	}
	t := &token{}
	var signed string
	for field := range strings.SplitSeq(strings.TrimSpace(fields), "&") {
		switch name, value, _ := strings.Cut(field, "="); name {
		case "sr":
			t.resource = value
		case "sig":
			signed = value
		case "se":
			t.expiry = value
		case "skn":
			t.policy, _ = url.QueryUnescape(value)
		}
	}
	uri, _ := url.QueryUnescape(t.resource)
	signed, _ = url.PathUnescape(signed) // a bare + is base64's own
	seconds, expiryErr := strconv.ParseUint(t.expiry, 10, 60)
	var signatureErr error
	t.signature, signatureErr = base64.StdEncoding.DecodeString(signed)
	var faulty string
	switch {
	case uri == "":
		faulty = "sr"
	case signed == "" || signatureErr != nil:
		faulty = "sig"
	case expiryErr != nil:
		faulty = "se"
	case t.policy == "":
		faulty = "skn"
	default:
		t.expires = time.Unix(int64(seconds), 0)
		t.host, t.scope = splitURI(uri)
		return t, nil
	}
	return nil, refuse(ErrUnauthenticated, "the token's field %s is missing or cannot be read", faulty)
}

func (t *token) signedWith(key string) bool {
	return hmac.Equal(t.signature, signature(key, t.resource, t.expiry))
}

// splitURI takes every spelling that Azure does: any scheme or none, a trailing
// slash, or the whole address of a send.
func splitURI(uri string) (host string, path []string) {
	if _, rest, found := strings.Cut(uri, "://"); found {
		uri = rest
	}
	host, rest, _ := strings.Cut(strings.TrimPrefix(uri, "//"), "/")
	path = strings.FieldsFunc(rest, func(r rune) bool { return r == '/' })
	if n := len(path); (n == 2 || n == 4) && strings.EqualFold(path[n-1], "messages") {
		path = path[:n-1]
	}
	return host, path
}
