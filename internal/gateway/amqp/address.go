package amqp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/log"
)

// The nodes that answer requests.
const (
	nodeTokens     = "$cbs"
	nodeManagement = "$management"
)

// address is the path of a link's node.
type address []string

// parseAddress drops the scheme and host that some SDKs put first.
func parseAddress(text string) address {
	if _, rest, found := strings.Cut(text, "://"); found {
		_, text, _ = strings.Cut(rest, "/")
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == '/' })
}

func (a address) String() string { return strings.Join(a, "/") }

// is reports whether the address has the form NAME/word/NAME/word/NAME, with the given words in any case.
func (a address) is(words ...string) bool {
	for i, word := range words {
		if 2*i+1 >= len(a) || !strings.EqualFold(a[2*i+1], word) {
			return false
		}
	}
	return len(a) == 2*len(words)+1
}

// node gives the node for requests that the address names, or "".
func (a address) node() string {
	switch {
	case slices.Equal(a, address{nodeTokens}):
		return nodeTokens
	case len(a) > 0 && a[len(a)-1] == nodeManagement:
		return nodeManagement
	}
	return ""
}

// topic finds a topic by a name in any case.
func (n Namespace) topic(name string) (log.Topic, error) {
	t, err := n.Log.Resolve(name)
	if err != nil {
		return t, notFound(name, fmt.Sprintf("the namespace %q has no such topic", n.Log.Name()))
	}
	return t, nil
}

func parsePartition(t log.Topic, id string) (int32, error) {
	n, err := strconv.ParseUint(id, 10, 31)
	if err != nil || int32(n) >= t.Partitions || strconv.FormatUint(n, 10) != id {
		return 0, frame.Errorf(outOfRange, "the topic %q has the partitions 0 to %d, and not %.40q",
			t.Name, t.Partitions-1, id)
	}
	return int32(n), nil
}

// allows gives the check of a right at the address.
func (a address) allows(right access.Right) grantCheck {
	return func(g *access.Grant) (*access.Grant, error) { return g, g.Allow(right, a...) }
}
