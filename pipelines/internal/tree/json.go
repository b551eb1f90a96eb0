package tree

import (
	"cmp"
	"math/big"
	"regexp"
	"strings"

	"github.com/segmentio/encoding/json"
)

var (
	// decimal leaves out leading zeros, so that a code like 00501 stays text.
	decimal    = regexp.MustCompile(`^(?:\+|(-))?(?:(0|[1-9]\d*)(?:\.(\d*))?|\.(\d+))([eE][-+]?\d+)?$`)
	otherBases = regexp.MustCompile(`^0(x[0-9a-fA-F]{1,16}|o[0-7]{1,22})$`)
)

// AppendJSON appends n as JSON, with its keys in order and its numbers' digits unchanged.
func (n *Node) AppendJSON(dst []byte) []byte {
	switch n.Kind {
	case Scalar:
		if literal, ok := n.literal(); ok {
			return append(dst, literal...)
		}
		return json.AppendEscape(dst, n.Text, 0)
	case List:
		dst = append(dst, '[')
		for i, item := range n.Items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.AppendJSON(dst)
		}
		return append(dst, ']')
	case Map:
		dst = append(dst, '{')
		for i, entry := range n.Entries {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = append(json.AppendEscape(dst, entry.Key.Text, 0), ':')
			dst = entry.Value.AppendJSON(dst)
		}
		return append(dst, '}')
	}
	return append(dst, "null"...)
}

// literal gives the JSON of a scalar that YAML reads as a boolean or a number.
func (n *Node) literal() (string, bool) {
	if n.Style != Plain {
		return "", false
	}
	switch n.Text {
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return strings.ToLower(n.Text), true
	}
	if m := decimal.FindStringSubmatch(n.Text); m != nil {
		sign, whole, fraction, exponent := m[1], cmp.Or(m[2], "0"), m[3]+m[4], m[5]
		return sign + strings.TrimSuffix(whole+"."+fraction, ".") + exponent, true
	}
	if otherBases.MatchString(n.Text) {
		number, _ := new(big.Int).SetString(n.Text, 0)
		return number.String(), true
	}
	return "", false
}
